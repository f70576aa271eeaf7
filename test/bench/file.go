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

// restore times the command as it reads a gzipped archive into a stopped node's journal.
func (s *shipment) restore() result {
	dir := s.path("restore")
	defer os.RemoveAll(dir)
	archive := fmt.Sprintf("type = 'file'\nid_field = 'id'\npath = %q\n", filepath.Join(dir, "archive.jsonl.gz"))
	s.send(archive)
	topology, data := filepath.Join(dir, "site.toml"), filepath.Join(dir, "data")
	writeFile(topology, "inputs.in.type = 'stdin'\nroutes.r.path = 'in => out'\noutputs.out = { type = 'stdout', journal.max_size = '20GiB' }\n[outputs.archive]\n"+archive)
	r := s.command("restore", topology, "archive", "--to", "out", "--data-dir", data)
	r["lines"] = s.command("run", topology, "--data-dir", data)["lines"]
	return r
}
