package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
)

const s3Keys = "bucket = 'b'\naccess_key_id = 'k'\nsecret_access_key = 's'\n"

// s3Sink counts the lines of gzipped objects.
func s3Sink(p *post) {
	p.serveHTTP(func(w http.ResponseWriter, r *http.Request) {
		if text, err := gzip.NewReader(r.Body); err == nil {
			lines, _ := io.ReadAll(text) // what is cut short shows in the count
			p.events.Add(int64(bytes.Count(lines, []byte("\n"))))
		}
		w.Header().Set("ETag", `"1"`)
	})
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
