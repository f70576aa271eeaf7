// Package s3 archives events in S3, or a server that speaks its protocol, as large
// objects of compressed JSON Lines, and reads them back.
package s3

import (
	"errors"
	"strings"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/aws"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/component/web"
)

// Output puts objects in a bucket. An event is delivered when its object is stored.
var Output = component.DeclareObjectOutput(component.OutputType{
	Name:    "s3",
	Help:    "Archives events in S3, as large objects of compressed JSON Lines.",
	Formats: []string{format.JSON},
	IDField: "skidway_id",
}, newBucket)

// Options are the settings of an s3 output.
type Options struct {
	Bucket      string             `key:"bucket" required:"true" help:"The bucket, which must exist."`
	Prefix      format.Template    `key:"prefix" default:"{@timestamp:%Y/%m/%d}/" help:"A template of what each object's name begins with. Each different value makes objects of its own."`
	ObjectSize  option.Size        `key:"object_size" default:"64MiB" min:"1KiB" max:"4GiB" help:"Send an object when it has this much text, before compression."`
	ObjectAge   time.Duration      `key:"object_age" default:"5m" min:"1ms" help:"Send an object when its first event has waited this long."`
	Compression string             `key:"compression" default:"gzip" oneof:"gzip,zstd" help:"How objects are compressed."`
	Endpoint    *transport.Address `key:"endpoint" help:"The URL of a server to use in place of Amazon's. The bucket is then named in the path."`
	TLS         *transport.TLS     `key:"tls" help:"Certificates for an https:// endpoint."`
	web.Proxying
	aws.Options
}

// A bucket is a component.ObjectStore and a component.Archive.
type bucket struct {
	options *Options
	client  *client
}

func newBucket(o *Options, env component.OutputEnv) (component.ObjectStore, error) {
	if !isBucketName(o.Bucket) {
		return nil, option.At("bucket", errors.New(`must be only the bucket's name, such as "my-logs"; a path within it goes in prefix`))
	}
	client, err := newClient(o, env.Timeouts)
	return &bucket{o, client}, errors.Join(err, option.At("prefix", checkPrefix(&o.Prefix)))
}

func isBucketName(name string) bool {
	return name != "" && name[0] != '.' && !strings.ContainsFunc(name, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("-._", r) })
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

func (b *bucket) Limits() component.ObjectLimits {
	return component.ObjectLimits{Size: int64(b.options.ObjectSize), Age: b.options.ObjectAge}
}

func (b *bucket) Close() error { return b.client.web.Close() }
