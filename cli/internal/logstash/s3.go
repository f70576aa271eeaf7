package logstash

import (
	"cmp"
	"strings"
)

func (p *plugin) s3Output() []output {
	p.ignore("temporary_directory restore upload_queue_size upload_workers_count upload_multipart_threshold validate_credentials_on_root_bucket " +
		"retry_count retry_delay rotation_strategy size_file time_file encoding")
	p.only("codec", "json", "json_lines")
	p.only("canned_acl", "private")
	p.only("storage_class", "STANDARD")
	p.note("objects are gzipped JSON Lines of whole events, with names of Skidway's own, and are sent at `object_size` or `object_age`; see that what reads them agrees")
	t := newRule("s3", "bucket", p.required("bucket"), "region", cmp.Or(p.text("region"), "us-east-1"), "endpoint", p.text("endpoint"),
		"access_key_id", p.text("access_key_id"), "secret_access_key", p.login("secret_access_key", p.text("secret_access_key")))
	if prefix := strings.Trim(p.text("prefix"), "/"); prefix != "" { // Logstash takes it for a directory
		t.with("prefix", p.template(prefix+"/"))
	}
	return []output{{table: t}}
}
