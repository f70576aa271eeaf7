//go:build !linux

package journal

import "testing"

func mountedVolume(t *testing.T) volume {
	t.Skip("mounting a small filesystem takes Linux")
	return volume{}
}
