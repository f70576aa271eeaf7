package must

import (
	"errors"
	"io"
	"testing"
)

func TestFailureUnwindsToTry(t *testing.T) {
	cleaned := false
	err := Try(func() {
		defer func() { cleaned = true }()
		Get(1, nil)
		Get(2, io.EOF)
		t.Error("it went on after the failure")
	})
	if !errors.Is(err, io.EOF) || !cleaned {
		t.Errorf("got %v; cleaned up: %v", err, cleaned)
	}
}

func TestOtherPanicsPass(t *testing.T) {
	defer func() {
		if recover() != "bug" {
			t.Error("the panic was swallowed")
		}
	}()
	_ = Try(func() { panic("bug") })
}
