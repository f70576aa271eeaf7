package bigquery_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/skidway/skidway/nodes/bigquery"
	"github.com/skidway/skidway/nodes/nodetest"
)

// A schema gives each column's type, or its schema if it is a record.
type schema map[string]any

// A fake is insertAll as it is documented. BigQuery itself does not install.
type fake struct {
	*httptest.Server
	columns schema
	// gate, if not nil, may answer a whole request, and says whether it did.
	gate func(w http.ResponseWriter, r *http.Request) bool
	// judge, if not nil, may give a reason to fail a valid row.
	judge func(row string) string
	// stored, if not nil, is called with each row taken, repeats included.
	stored func(row string)
	// neverSkips has it ignore skipInvalidRows, as emulators do.
	neverSkips bool

	mu       sync.Mutex
	byID     map[string]string
	taken    int
	requests int
}

type insertAll struct {
	SkipInvalidRows, IgnoreUnknownValues bool
	Rows                                 []struct {
		InsertID string
		JSON     json.RawMessage
	}
}

type fault struct {
	Reason   string `json:"reason"`
	Location string `json:"location"`
	Message  string `json:"message"`
}

type rowFaults struct {
	Index  int     `json:"index"`
	Errors []fault `json:"errors"`
}

func (f *fake) start(t *testing.T) *fake {
	f.byID = map[string]string{}
	if f.columns == nil {
		f.columns = schema{"timestamp": "TIMESTAMP", "message": "STRING", "host": "STRING", "n": "INT64"}
	}
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.gate != nil && f.gate(w, r) {
			return
		}
		var request insertAll
		body, err := io.ReadAll(r.Body)
		f.requests++
		switch {
		case err != nil:
		case r.Header.Get("Content-Type") != "application/json":
			fail(w, http.StatusBadRequest, "parseError", "This API does not support parsing form-encoded input.")
		case r.URL.Path != "/bigquery/v2/projects/my-project/datasets/logs/tables/access/insertAll":
			fail(w, http.StatusNotFound, "notFound", "Not found: Table")
		case len(body) > 10<<20:
			t.Errorf("a request has %d bytes", len(body))
			panic(http.ErrAbortHandler)
		case json.Unmarshal(body, &request) != nil || len(request.Rows) == 0 || len(request.Rows) > 50000:
			fail(w, http.StatusBadRequest, "invalid", "Invalid request")
		default:
			_ = json.NewEncoder(w).Encode(map[string]any{"kind": "bigquery#tableDataInsertAllResponse", "insertErrors": f.insert(request)})
		}
	}))
	t.Cleanup(f.Close)
	return f
}

func fail(w http.ResponseWriter, status int, reason, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"code":%d,"message":%q,"errors":[{"reason":%q,"message":%[2]q}]}}`, status, message, reason)
}

func (f *fake) insert(request insertAll) (failed []rowFaults) {
	faults, stopped := make([]*fault, len(request.Rows)), false
	for i, row := range request.Rows {
		var value any // its numbers are float64, as Google's are
		_ = json.Unmarshal(row.JSON, &value)
		if len(row.InsertID) > 128 || len(row.JSON) > 10<<20 {
			faults[i] = &fault{"invalid", "", "too large"}
		} else {
			faults[i] = check("", f.columns, value, request.IgnoreUnknownValues)
		}
		stopped = stopped || faults[i] != nil && (f.neverSkips || !request.SkipInvalidRows)
	}
	for i, row := range request.Rows {
		if faults[i] == nil && stopped {
			faults[i] = &fault{Reason: "stopped"}
		} else if faults[i] == nil && f.judge != nil {
			if reason := f.judge(string(row.JSON)); reason != "" {
				faults[i] = &fault{Reason: reason, Message: string(row.JSON)}
			}
		}
		if faults[i] != nil {
			failed = append(failed, rowFaults{i, []fault{*faults[i]}})
			continue
		}
		f.taken++
		f.byID[row.InsertID] = string(row.JSON)
		if f.stored != nil {
			f.stored(string(row.JSON))
		}
	}
	slices.Reverse(failed) // they come in no order
	return failed
}

var timestamp = regexp.MustCompile(`^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d{1,6})?(Z| ?[-+]\d\d:\d\d)$`)

func check(location string, column, value any, ignoreUnknown bool) *fault {
	valid := true
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			if f := check(location, column, element, ignoreUnknown); f != nil {
				return f
			}
		}
	case map[string]any:
		columns, isRecord := column.(schema)
		valid = isRecord
		for name, field := range value {
			at := strings.TrimPrefix(location+"."+name, ".")
			if inner, known := columns[strings.ToLower(name)]; known {
				if f := check(at, inner, field, ignoreUnknown); f != nil {
					return f
				}
			} else if !ignoreUnknown {
				return &fault{"invalid", at, "no such field: " + at + "."}
			}
		}
	case string:
		_, notInteger := strconv.ParseInt(value, 10, 64)
		valid = column == "STRING" || column == "INT64" && notInteger == nil || column == "TIMESTAMP" && timestamp.MatchString(value)
	case float64:
		valid = column == "STRING" || column == "INT64" && value == float64(int64(value))
	}
	if !valid {
		return &fault{"invalid", location, fmt.Sprint("Cannot convert value: ", value)}
	}
	return nil
}

func (f *fake) row(id fmt.Stringer) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.byID[id.String()]
}

func (f *fake) counts() (taken, requests int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.taken, f.requests
}

func output(endpoint string) string {
	return fmt.Sprintf("type = 'bigquery'\nproject = 'my-project'\ndataset = 'logs'\ntable = 'access'\nendpoint = %q\n", endpoint)
}

func topology(endpoint, keys string) string {
	return "inputs.in.type = 'feed'\nroutes.main.path = 'in => out'\n[outputs.out]\nretry_interval = '20ms'\n" + output(endpoint) + keys
}

func (f *fake) node(t *testing.T, keys string) *nodetest.Node {
	return nodetest.Start(t, topology(f.URL, keys), bigquery.Output)
}
