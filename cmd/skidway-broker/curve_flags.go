package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/skidway/skidway/broker"
	"github.com/skidway/skidway/component/option"
)

const secretKeyFlag = "curve-secret-key-file"

// curveFlags stand for the `curve` table. The secret key comes from a file, since
// every user of a machine can see a command line.
type curveFlags struct {
	secretKeyFile string
	allow         broker.Allow
	flags         *pflag.FlagSet
}

func (c *curveFlags) add(flags *pflag.FlagSet) {
	c.flags = flags
	flags.StringVar(&c.secretKeyFile, secretKeyFlag, "", "The `file` with the broker's secret key, in Z85. Both sides then take only CurveZMQ clients.")
	flags.StringArrayVar(&c.allow.Frontend, "curve-allow-frontend", nil, "A public `key`, in Z85, that is let in at the frontend. Repeat it for each.")
	flags.StringArrayVar(&c.allow.Backend, "curve-allow-backend", nil, "A public `key`, in Z85, that is let in at the backend. Repeat it for each.")
}

// options returns nil if none of the flags was given.
func (c *curveFlags) options() (*broker.Curve, error) {
	// A file name that is empty, as from an unset variable, must not turn CURVE off.
	if !c.flags.Changed(secretKeyFlag) && len(c.allow.Frontend)+len(c.allow.Backend) == 0 {
		return nil, nil
	}
	if c.secretKeyFile == "" || len(c.allow.Frontend) == 0 || len(c.allow.Backend) == 0 {
		return nil, fmt.Errorf("--%s, --curve-allow-frontend and --curve-allow-backend go together; give all three", secretKeyFlag)
	}
	text, err := os.ReadFile(c.secretKeyFile)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // the name may be the key itself, given by mistake
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the file of --%s: %w", secretKeyFlag, err)
	}
	return &broker.Curve{SecretKey: option.Secret(strings.TrimSpace(string(text))), Allow: &c.allow}, nil
}
