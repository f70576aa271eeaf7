package external

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// tenants has a channel for each address, which is full while a command has it.
// A reload opens a changed filter before it closes the old one, whose program
// would otherwise keep the new from binding, and answer in its place.
var tenants sync.Map

// claimAddress reports whether the command has its address at once. If not,
// awaitAddress gets it.
func (c *command) claimAddress() bool {
	tenant, _ := tenants.LoadOrStore(c.address, make(chan struct{}, 1))
	c.tenant = tenant.(chan struct{})
	select {
	case c.tenant <- struct{}{}:
		return true
	default:
		return false
	}
}

func (c *command) awaitAddress(ctx context.Context) bool {
	subject := "the command for " + c.address
	defer c.report.Forget(subject)
	for late := time.After(3 * stopGrace); ; {
		select {
		case c.tenant <- struct{}{}:
			return true
		case <-ctx.Done():
			return false
		case <-late:
			c.report.Broken(subject, errors.New("another filter's command has this address"), "give each filter its own `address`")
		}
	}
}

func (c *command) leaveAddress() { <-c.tenant }

// find checks what it can of a program that cannot be started yet.
func (c *command) find() error {
	program := c.argv[0]
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(c.dir, ".") + "/" + program
	}
	_, err := exec.LookPath(program)
	return cannotStart(err)
}
