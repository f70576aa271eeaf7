package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// toFile counts the lines of every file that the output, with these keys, leaves.
func (s *shipment) toFile(keys string) (result, error) {
	dir := filepath.Join(s.dir, "written")
	defer os.RemoveAll(dir)
	r, err := s.send(fmt.Sprintf("type = 'file'\npath = %q\n%s", filepath.Join(dir, "out.jsonl"), keys))
	if err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var lines lineCounter
	for _, file := range files {
		f, err := os.Open(filepath.Join(dir, file.Name()))
		if err != nil {
			return nil, err
		}
		_, err = io.Copy(&lines, f)
		if err := errors.Join(err, f.Close()); err != nil {
			return nil, err
		}
	}
	r["lines"] = float64(lines.Load())
	return r, nil
}
