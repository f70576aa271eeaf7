package external_test

import "testing"

func TestAProgramCannotLeaveAnEventWithoutATime(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	startWorker(t, "bind="+address)
	const request = `{"@timestamp":"2026-03-04T09:10:11Z","reply":`
	open(t, "address = %q", address).send(request+`"{\"n\":1}"}`, request+`"{\"@timestamp\":\"soon\"}"}`).expect([]string{
		`{"n":1,"@metadata":{"removed_timestamp":"2026-03-04T09:10:11Z"}}`,
		`{"@timestamp":"2026-03-04T09:10:11Z","_@timestamp":"soon","tags":["_timestamp_failure"]}`,
	})
}
