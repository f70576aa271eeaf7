package opensearch

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/testkit"
)

func TestAnEventChoosesItsIngestPipeline(t *testing.T) {
	pipeline, err := format.ParseTemplate("{@metadata.pipeline}")
	testkit.Must(t, err)
	c := newEncoder(&options{})
	c.pipeline = pipeline
	for metadata, want := range map[string]any{
		`{"pipeline":"filebeat-8.1-nginx"}`: "filebeat-8.1-nginx", `{"pipeline":"a\"}}\n"}`: "a\"}}\n", `{"pipeline":"_none"}`: nil, `{"pipeline":""}`: nil, `{}`: nil,
	} {
		e := testkit.Batch(t, `{"n":1,"@metadata":`+metadata+`}`).At(0)
		c.documents.Start(e.Batch())
		line, document, _ := strings.Cut(string(c.appendAction(nil, e)), "\n")
		var action struct{ Create map[string]any }
		testkit.Must(t, json.Unmarshal([]byte(line), &action))
		if action.Create["pipeline"] != want || document != `{"n":1}`+"\n" {
			t.Errorf("%s gave %s and %s", metadata, line, document)
		}
	}
}
