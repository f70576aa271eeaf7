package catalog_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"

	"github.com/skidway/skidway/nodes/nodetest/webtest"
)

func s3Destination(w *world, in *inbox) string {
	address := webtest.Serve(w, func(answer http.ResponseWriter, _ *http.Request, body []byte) {
		if object, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
			text, _ := io.ReadAll(object) // what is not read is missed
			in.addLines(string(text))
		}
		answer.Header().Set("ETag", `"1"`)
	})
	return fmt.Sprintf("endpoint = 'http://%s'\nbucket = 'b'\naccess_key_id = 'k'\nsecret_access_key = 's'\nobject_age = '10ms'", address)
}
