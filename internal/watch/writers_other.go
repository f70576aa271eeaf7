//go:build !linux

package watch

// Only Linux announces the closing of a file. Elsewhere the quiet period must do.
type writers struct{}

func (*writers) follow([]string)    {}
func (*writers) unfinished() string { return "" }
func (*writers) close()             {}
