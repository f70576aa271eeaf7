package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxObject is well above the 3 MiB that an API server takes in one request.
const maxObject = 16 << 20

var errMalformed = errors.New("the reply is not what an API server sends")

// A decoder reads a list or a watch, one pod at a time.
type decoder struct {
	json *json.Decoder
	body *limitedBody
}

// A limitedBody keeps a failure to read apart from a failure to decode.
type limitedBody struct {
	io.LimitedReader
	err error
}

func (b *limitedBody) Read(p []byte) (int, error) {
	if b.N <= 0 {
		return 0, errMalformed
	}
	n, err := b.LimitedReader.Read(p)
	b.err = err
	return n, err
}

func newDecoder(body io.Reader) decoder {
	limited := &limitedBody{LimitedReader: io.LimitedReader{R: body, N: maxObject}}
	return decoder{json.NewDecoder(limited), limited}
}

// decode reads the next value. Its errors quote nothing, since a pod may hold secrets.
func (d decoder) decode(into any) error {
	d.body.N = maxObject
	return d.explain(d.json.Decode(into))
}

func (d decoder) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF), d.body.err != nil && errors.Is(err, d.body.err):
		return fmt.Errorf("the reply ended: %w", err)
	}
	return errMalformed
}

func (d decoder) expect(delimiter json.Delim) error {
	token, err := d.json.Token()
	if err == nil && token != delimiter {
		return errMalformed
	}
	return d.explain(err)
}

// list reads a PodList, and returns its resource version.
func (d decoder) list(each func(*podObject)) (string, error) {
	var metadata struct{ ResourceVersion string }
	err := d.expect('{')
	for err == nil && d.json.More() {
		key, bad := d.json.Token()
		switch {
		case bad != nil:
			err = d.explain(bad)
		case key == "items":
			err = d.items(each)
		case key == "metadata":
			err = d.decode(&metadata)
		default:
			err = d.decode(new(json.RawMessage))
		}
	}
	if err == nil {
		err = d.expect('}')
	}
	if err == nil && metadata.ResourceVersion == "" {
		err = errMalformed
	}
	return metadata.ResourceVersion, err
}

func (d decoder) items(each func(*podObject)) error {
	token, err := d.json.Token()
	if err != nil || token == nil { // an empty list may be null
		return d.explain(err)
	}
	if token != json.Delim('[') {
		return errMalformed
	}
	for d.json.More() {
		var o podObject
		if err := d.decode(&o); err != nil {
			return err
		}
		each(&o)
	}
	return d.expect(']')
}

// change reads one event of a watch: ADDED, MODIFIED, DELETED or BOOKMARK.
func (d decoder) change() (kind string, _ *podObject, _ error) {
	var change struct {
		Type   string
		Object struct {
			podObject
			Code int // if the object is a Status
		}
	}
	err := d.decode(&change)
	switch {
	case err != nil:
		return "", nil, err
	case change.Type == "ERROR":
		return "", nil, statusError(change.Object.Code)
	case change.Object.Metadata.ResourceVersion == "":
		return "", nil, errMalformed
	}
	return change.Type, &change.Object.podObject, nil
}
