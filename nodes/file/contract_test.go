package file_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/nodes/file"
	"github.com/skidway/skidway/nodes/nodetest"
)

func appendText(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

func TestInputContract(t *testing.T) {
	t.Parallel()
	nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
		path := filepath.Join(t.TempDir(), "app.log")
		return nodetest.Source{
			Input:  fmt.Sprintf("type = 'file'\npaths = %q", path),
			Send:   func(messages []string) error { return appendText(path, strings.Join(messages, "\n")+"\n") },
			Stored: true,
		}
	}, file.Input)
}
