package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/skidway/skidway/test/campaign/must"
)

// toFile counts the lines of every file that the output, with these keys, leaves.
func (s *shipment) toFile(keys string) result {
	dir := s.path("written")
	defer os.RemoveAll(dir)
	r := s.send(fmt.Sprintf("type = 'file'\npath = %q\n%s", filepath.Join(dir, "out.jsonl"), keys))
	var lines lineCounter
	for _, file := range must.Get(os.ReadDir(dir)) {
		f := must.Get(os.Open(filepath.Join(dir, file.Name())))
		defer f.Close()
		must.Get(io.Copy(&lines, f))
	}
	r["lines"] = float64(lines.Load())
	return r
}
