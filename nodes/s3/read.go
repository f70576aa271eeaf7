package s3

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/transport"
)

const (
	// A read is given up after mostTries failures in a row.
	mostTries      = 10
	largestListing = 16 << 20
)

// List goes through every key that the prefix can begin. It reads no object.
func (b *bucket) List(ctx context.Context, visit func(component.ArchiveFile)) (others int, _ error) {
	pattern := b.options.Prefix.PathPattern(regexp.QuoteMeta)
	query := url.Values{"list-type": {"2"}, "encoding-type": {"url"}, "prefix": {pattern.Prefix}}
	for {
		var page listing
		err := b.client.retry(ctx, func() error {
			response, err := b.client.do(ctx, request{method: http.MethodGet, query: query})
			if err == nil {
				defer response.Body.Close()
				page, err = readListing(response.Body)
			}
			return err
		})
		if err != nil {
			return others, err
		}
		for _, object := range page.Contents {
			prefix, times, ours := parseKey(object.Key)
			_, _, fits := pattern.Match(prefix)
			if ours && fits {
				visit(component.ArchiveFile{Name: object.Key, Size: object.Size, Times: times, Open: b.opener(object.Key, object.Size)})
			} else if ours {
				others++
			}
		}
		if !page.IsTruncated {
			return others, nil
		}
		if page.NextContinuationToken == "" || page.NextContinuationToken == query.Get("continuation-token") {
			return others, errors.New("the server does not say how to go on with the list; it must support ListObjectsV2")
		}
		query.Set("continuation-token", page.NextContinuationToken)
	}
}

// A listing is one answer to ListObjectsV2.
type listing struct {
	XMLName                             xml.Name `xml:"ListBucketResult"`
	IsTruncated                         bool
	NextContinuationToken, EncodingType string
	Contents                            []struct {
		Key  string
		Size int64
	}
}

func readListing(body io.Reader) (page listing, err error) {
	err = xml.NewDecoder(io.LimitReader(body, largestListing)).Decode(&page)
	for i := 0; err == nil && page.EncodingType == "url" && i < len(page.Contents); i++ {
		page.Contents[i].Key, err = url.QueryUnescape(page.Contents[i].Key)
	}
	if err != nil {
		return listing{}, fmt.Errorf("the answer is not a list of objects: %w", err)
	}
	return page, nil
}

// retry calls try until it works, for as long as its failures may be passing ones.
func (c *client) retry(ctx context.Context, try func() error) error {
	backoff := transport.Backoff{Max: c.timeouts.RetryInterval}
	for tries := 1; ; tries++ {
		err := try()
		if err == nil || isLasting(err) || tries == mostTries || !backoff.Wait(ctx) {
			return err
		}
	}
}

// opener returns an ArchiveFile's Open, which leaves the request to the first read.
func (b *bucket) opener(key string, size int64) func(context.Context) (io.ReadCloser, error) {
	return func(ctx context.Context) (io.ReadCloser, error) {
		return &download{ctx: ctx, client: b.client, key: key, size: size}, nil
	}
}

// A download goes on where it was if its connection breaks, as one does that a slow
// restore leaves unread.
type download struct {
	ctx          context.Context
	client       *client
	key, etag    string
	offset, size int64
	body         io.ReadCloser
}

func (d *download) Read(p []byte) (n int, err error) {
	if d.offset >= d.size {
		return 0, io.EOF
	}
	err = d.client.retry(d.ctx, func() error {
		if err := d.request(); err != nil {
			return err
		}
		var err error
		n, err = d.body.Read(p)
		d.offset += int64(n)
		if n > 0 || err == nil { // an error comes again with the next read
			return nil
		}
		return fmt.Errorf("the download broke off: %w", errors.Join(err, d.Close()))
	})
	return n, err
}

// request asks for the rest of the object, unless that is on its way.
func (d *download) request() error {
	if d.body != nil {
		return nil
	}
	r := request{method: http.MethodGet, key: d.key}
	if d.offset > 0 {
		r.header = http.Header{"Range": {fmt.Sprintf("bytes=%d-", d.offset)}, "If-Match": {d.etag}}
	}
	response, err := d.client.do(d.ctx, r) //nolint:bodyclose // Close does that.
	if err != nil {
		return err
	}
	d.body = response.Body
	switch {
	case d.offset == 0 && response.ContentLength >= 0: // it may have been replaced since it was listed
		d.size = response.ContentLength
	case d.offset > 0 && response.StatusCode != http.StatusPartialContent:
		return errors.Join(errors.New("the server cannot resume a download"), d.Close())
	}
	d.etag = response.Header.Get("ETag")
	return nil
}

func (d *download) Close() (err error) {
	if d.body != nil {
		err, d.body = d.body.Close(), nil
	}
	return err
}
