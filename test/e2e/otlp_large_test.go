package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestOTLPTakesItsLargestRequestsFromManyClientsInBoundedMemory(t *testing.T) {
	const largest = 64 << 20
	line := strings.Repeat("GET /a/b 200 ", 15)
	// Each event gets a copy of this resource, which comes to more than 256 MiB.
	resource := nestFields(append(nestFields([]byte("k"), 1), nestFields(bytes.Repeat([]byte("v"), 900), 2, 1)...), 1, 1)
	record := nestFields([]byte(line), 2, 5, 1)
	binary := nestFields(append(resource, nestFields(bytes.Repeat(record, (largest-1000)/len(record)), 2)...), 1)
	member := fmt.Sprintf(`{"body": {"stringValue": %q}},`, strings.Repeat(line, 20))
	text := []byte(`{"resourceLogs":[{"scopeLogs":[{"logRecords":[` + strings.Repeat(member, (largest-100)/len(member)) + `{}]}]}]}`)

	n := startWebNode(t, "otlp", "application/x-protobuf", webStdout, 400)
	served := func() { n.want(http.StatusOK, "", nestFields(record, 1, 2)) }
	n.crowd(4, http.StatusOK, binary, served)
	n.crowd(4, http.StatusOK, gzipped(text), served, "Content-Encoding", "gzip", "Content-Type", "application/json")
	n.crowd(4, http.StatusOK, text, served, "Content-Type", "application/json")
}
