package demo

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/skidway/skidway/event"
)

var idField = event.NameOf("demo_id")

// A tally is what the indexers' files hold.
type tally struct {
	written  map[string]int64 // lines, by indexer
	ids      map[event.ID]struct{}
	classes  map[string]int64
	unparsed int64
	example  string
}

func count(dir string, indexers []*process) (*tally, error) {
	t := &tally{written: map[string]int64{}, ids: map[event.ID]struct{}{}, classes: map[string]int64{}}
	for _, p := range indexers {
		t.written[p.name] = 0
		f, err := os.Open(filepath.Join(dir, p.name+".jsonl"))
		if errors.Is(err, fs.ErrNotExist) { // a short log may all go to the other
			continue
		} else if err != nil {
			return nil, err
		}
		defer f.Close()
		lines, b := bufio.NewScanner(f), event.NewBatch()
		for lines.Buffer(nil, event.MaxSize); lines.Scan(); b.Reset() {
			t.written[p.name]++
			e := b.Add(event.ID{})
			e.ParseJSON(b.Put(event.String, lines.Bytes()))
			t.add(e)
		}
		if err := lines.Err(); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *tally) add(e event.Event) {
	id, ok := event.ParseID(e.Text(idField))
	if _, seen := t.ids[id]; seen || !ok {
		return
	}
	t.ids[id] = struct{}{}
	t.classes[string(e.Text(classField))]++
	if bytes.Contains(e.Text(event.Tags), []byte(event.TagParseFailure)) {
		t.unparsed++
	}
	if t.example == "" {
		t.example = e.String()
	}
}

func (t *tally) report(out io.Writer, sent int64) error {
	row := func(label string, n int64) { fmt.Fprintf(out, "  %-34s %11s\n", label, humanize.Comma(n)) }
	if t.example != "" {
		fmt.Fprintf(out, "\nOne event, as written:\n  %.600s\n", t.example)
	}
	fmt.Fprintln(out)
	row("lines sent", sent)
	var total int64
	for _, name := range slices.Sorted(maps.Keys(t.written)) {
		row("written by "+name, t.written[name])
		total += t.written[name]
	}
	arrived := int64(len(t.ids))
	row("repeats, known by their ids", total-arrived)
	row("arrived", arrived)
	row("  parsed", arrived-t.unparsed)
	row("  kept as text and tagged", t.unparsed)
	row("lost", sent-arrived)
	var classes []string
	for _, class := range slices.Sorted(maps.Keys(t.classes)) {
		classes = append(classes, class+" "+humanize.Comma(t.classes[class]))
	}
	if len(classes) > 0 {
		fmt.Fprintf(out, "\nThe filter sorted them by status: %s.\n", strings.Join(classes, ", "))
	}
	if arrived != sent {
		return fmt.Errorf("%d lines were sent, but %d arrived", sent, arrived)
	}
	fmt.Fprintln(out, "Nothing was lost.")
	return nil
}
