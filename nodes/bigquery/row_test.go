package bigquery

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

func TestColumnNames(t *testing.T) {
	for field, want := range map[string]string{
		"@timestamp": "timestamp", "user-agent": "user_agent", "a.b/c": "a_b_c", "": "_", "@": "_", "2xx": "_2xx", "Host": "Host", "café": "cafu00e9",
		"_table_x": "f_table_x", "_PARTITIONTIME": "f_PARTITIONTIME", "..root..": "f__root__", "_table": "_table", strings.Repeat("a", 301): strings.Repeat("a", 300),
	} {
		if got := columnName(field); got != want {
			t.Errorf("%q became %q, want %q", field, got, want)
		}
	}
}

func FuzzRow(f *testing.F) {
	f.Add(`{"_table":1,"_TABLE":2,"@timestamp":"2026-03-04T09:10:11Z","é":{"<":["&\u2028",1e400]}}`)
	f.Add(`{"` + strings.Repeat("a", 301) + `":1,"` + strings.Repeat("a", 302) + `":2}`)
	legal := regexp.MustCompile(`^[a-z_]\w{0,299}$`)
	f.Fuzz(func(t *testing.T, text string) {
		b := event.NewBatch()
		e := b.Add(event.ID{})
		if !e.ParseJSON(b.PutString(text)) {
			return
		}
		rows := newRowMaker(nil)
		rows.documents.Start(b)
		var row struct {
			InsertID string
			JSON     map[string]any
		}
		sent := json.NewDecoder(bytes.NewReader(rows.appendRow(nil, e)))
		sent.UseNumber()
		if err := sent.Decode(&row); err != nil || row.InsertID != e.ID().String() {
			t.Errorf("got %v, %v", row, err)
		}
		columns := map[string]bool{}
		for name := range row.JSON {
			columns[strings.ToLower(name)] = true
			if !legal.MatchString(strings.ToLower(name)) || reservedPrefix.MatchString(name) {
				t.Errorf("the column %q", name)
			}
		}
		want := 0
		for _, field := range e.Fields() {
			if field.Value.Kind != event.Null {
				want++
			}
		}
		if len(columns) != want {
			t.Errorf("%d fields became %v", want, columns)
		}
	})
}

func BenchmarkRows(b *testing.B) {
	const access = `{"client":"10.1.2.3","method":"GET","path":"/api/items/9e3779b1?page=3","protocol":"HTTP/1.1","status":200,"bytes":5120,` +
		`"agent":"Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0","@timestamp":"2026-03-04T09:10:11Z","@source":"file://web1/var/log/access.log"}`
	batch, rows := testkit.Batch(b, slices.Repeat([]string{access}, 1000)...), newRowMaker(nil)
	var body []byte
	for b.Loop() {
		body = body[:0]
		rows.documents.Start(batch)
		for _, e := range batch.All() {
			body = rows.appendRow(body, e)
		}
	}
}
