//go:build !linux

package transport

import "net"

// backlogLength returns how many clients wait for l, given that at least one does.
func backlogLength(net.Listener) int { return 1 }
