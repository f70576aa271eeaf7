package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
)

const s3Keys = "bucket = 'b'\naccess_key_id = 'k'\nsecret_access_key = 's'\n"

// s3Sink counts the lines of gzipped objects.
func s3Sink(ctx context.Context, p *post) error {
	return p.serveHTTP(ctx, func(w http.ResponseWriter, r *http.Request) {
		if text, err := gzip.NewReader(r.Body); err == nil {
			lines, _ := io.ReadAll(text) // what is cut short shows in the count
			p.events.Add(int64(bytes.Count(lines, []byte("\n"))))
		}
		w.Header().Set("ETag", `"1"`)
	})
}

// restore times the command as it reads a gzipped archive into a stopped node's journal.
func (s *shipment) restore() (result, error) {
	dir := filepath.Join(s.dir, "restore")
	defer os.RemoveAll(dir)
	archive := fmt.Sprintf("type = 'file'\nid_field = 'id'\npath = %q\n", filepath.Join(dir, "archive.jsonl.gz"))
	if _, err := s.send(archive); err != nil {
		return nil, err
	}
	topology, program := filepath.Join(dir, "site.toml"), filepath.Join(s.dir, "skidway")
	text := "inputs.in.type = 'stdin'\nroutes.r.path = 'in => out'\noutputs.out = { type = 'stdout', journal.max_size = '20GiB' }\n[outputs.archive]\n" + archive
	if err := os.WriteFile(topology, []byte(text), 0o600); err != nil {
		return nil, err
	}
	var results []result
	for _, args := range [][]string{{"restore", topology, "archive", "--to", "out"}, {"run", topology}} {
		p, err := startProcess(append(append([]string{program}, args...), "--data-dir", filepath.Join(dir, "data"))...)
		if err != nil {
			return nil, err
		}
		r, err := p.finish()
		if err != nil {
			return nil, err
		}
		results = append(results, r)
	}
	results[0]["lines"] = results[1]["lines"]
	return results[0], nil
}
