package opensearch

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/internal/document"
)

const (
	maxIndexName = 255
	notInIndex   = `\/*?"<>|,#: `
	notFirst     = "_-+"
)

// metadataFields are what OpenSearch or Elasticsearch keeps for itself at the
// top of a document.
var metadataFields = map[string]bool{
	"_id": true, "_index": true, "_source": true, "_routing": true, "_type": true, "_version": true, "_seq_no": true,
	"_primary_term": true, "_field_names": true, "_ignored": true, "_ignored_source": true, "_nested_path": true,
	"_data_stream_timestamp": true, "_doc_count": true, "_size": true, "_tier": true, "_feature": true, "_tsid": true,
}

// fieldName mends a name that is blank, or has a blank part between dots.
func fieldName(name string) string {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		if strings.TrimFunc(part, isBlank) == "" {
			parts[i] = "_"
		}
	}
	return strings.Join(parts, ".")
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

func illegalInIndex(r rune) bool { return isBlank(r) || strings.ContainsRune(notInIndex, r) }

// checkIndex checks the part of the template that the user wrote.
func checkIndex(t *format.Template) error {
	var empty event.Batch
	name := string(t.Append(nil, empty.Add(event.ID{}), nil))
	prefix, whole := t.Prefix()
	switch at := strings.IndexFunc(name, illegalInIndex); {
	case at >= 0:
		return fmt.Errorf("has %q, and an index name can hold no space and none of %s", []rune(name[at:])[0], strings.TrimSpace(notInIndex))
	case strings.IndexAny(prefix, notFirst) == 0:
		return errors.New("cannot start with _, - or +")
	case whole && strings.Trim(name, ".") == "":
		return errors.New(`needs a name, such as "logs"`)
	case len(name) > maxIndexName:
		return fmt.Errorf("is longer than %d bytes", maxIndexName)
	}
	return nil
}

// An encoder writes the lines of a bulk request.
type encoder struct {
	index     *format.Template
	pipeline  *format.Template // nil unless events choose their ingest pipeline
	documents *document.Writer

	name, lastName []byte // the template filled in, before it is made legal
	action         []byte // for lastName, up to the id
	pipelineName   []byte
}

func newEncoder(o *options) *encoder {
	rules := document.Rules{Rename: fieldName, Reserved: metadataFields}
	if o.DottedKeys == "replace" {
		rules.Rename = func(name string) string { return fieldName(strings.ReplaceAll(name, ".", "_")) }
	}
	return &encoder{index: &o.Index, documents: document.NewWriter(rules)}
}

func (c *encoder) appendAction(dst []byte, e event.Event) []byte {
	c.name = c.index.Append(c.name[:0], e, nil)
	if c.action == nil || !bytes.Equal(c.name, c.lastName) {
		c.lastName = append(c.lastName[:0], c.name...)
		c.action = append(c.appendIndex(append(c.action[:0], `{"create":{"_index":"`...)), `","_id":"`...)
	}
	dst = append(e.ID().Append(append(dst, c.action...)), '"')
	dst = append(c.appendPipeline(dst, e), "}}\n"...)
	return append(c.documents.Append(dst, e), '\n')
}

// appendPipeline appends the member that names e's ingest pipeline, if it has one.
func (c *encoder) appendPipeline(dst []byte, e event.Event) []byte {
	if c.pipeline == nil || !c.pipeline.Fits(e) {
		return dst
	}
	c.pipelineName = c.pipeline.Append(c.pipelineName[:0], e, nil)
	// With _none, a sender could switch off the pipeline that the index has.
	if len(c.pipelineName) == 0 || string(c.pipelineName) == "_none" {
		return dst
	}
	return event.AppendQuoted(append(dst, `,"pipeline":`...), c.pipelineName)
}

// appendIndex appends the name made legal, which then needs no JSON escapes.
func (c *encoder) appendIndex(dst []byte) []byte {
	start := len(dst)
	// Only the user's own text may start a name with a dot, as system indexes do.
	if prefix, _ := c.index.Prefix(); prefix == "" && (len(c.name) == 0 || c.name[0] == '.' || startsIllegally(c.name)) {
		dst = append(dst, 'x')
	}
	for rest := c.name; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		rest = rest[size:]
		if illegalInIndex(r) {
			r = '_'
		}
		r = unicode.ToLower(r)
		if len(dst)-start+utf8.RuneLen(r) > maxIndexName {
			break
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

func startsIllegally(name []byte) bool {
	r, _ := utf8.DecodeRune(name)
	return illegalInIndex(r) || strings.ContainsRune(notFirst, r)
}
