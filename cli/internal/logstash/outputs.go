package logstash

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skidway/skidway/cli/internal/logstash/syntax"
)

// An output is one that a plugin becomes.
type output struct {
	*table
	// name is a word for it that says more than its type.
	name string
	// before are rules that only its events go through.
	before []*table
}

func outputOf(name string) func(*plugin) []output {
	return map[string]func(*plugin) []output{
		"elasticsearch": (*plugin).searchOutput, "elasticsearch_http": (*plugin).searchOutput, "opensearch": (*plugin).searchOutput,
		"file": (*plugin).fileOutput, "gelf": (*plugin).gelfOutput, "http": (*plugin).httpOutput, "kafka": (*plugin).kafkaOutput,
		"lumberjack": (*plugin).lumberjackOutput, "null": func(*plugin) []output { return nil }, "pipeline": (*plugin).pipelineOutput,
		"s3": (*plugin).s3Output, "stdout": (*plugin).stdoutOutput, "tcp": (*plugin).socketOutput, "udp": (*plugin).socketOutput,
	}[name]
}

// output adds what a plugin becomes to the topology. Each result has its name there.
func (c *converter) output(written *syntax.Plugin, comments []string) []output {
	p := c.newPlugin(written)
	p.ignore("workers")
	made := []output{{table: new(table)}}
	if convert := outputOf(p.Name); convert != nil {
		made = convert(p)
	} else {
		p.refuseAll("output", "choose one of Skidway's that the destination can read")
	}
	for i := range made {
		made[i].comments, comments = comments, nil
		p.finish("outputs", made[i].table)
		made[i].name = c.add("outputs", c.componentName(cmp.Or(p.text("id"), made[i].name, p.Name)), made[i].table)
	}
	return made
}

// constantPart returns the words of a text that neither the event nor a variable fills in.
func constantPart(text string) string {
	return strings.TrimSpace(notInName().ReplaceAllString(sprintfPart().ReplaceAllString(text, " "), " "))
}

func (p *plugin) stdoutOutput() []output {
	p.ignore("debug")
	return []output{{table: p.encode(newRule("stdout"), "rubydebug")}}
}

func (p *plugin) fileOutput() []output {
	p.ignore("flush_interval create_if_deleted stale_cleanup_interval filename_failure dir_mode")
	p.only("write_behavior", "append")
	path := p.path(p.required("path"))
	t := newRule("file", "path", p.template(path), "mode", p.text("file_mode"))
	if p.flag(false, "gzip") {
		t.with("compression", "gzip")
	}
	base, _, _ := strings.Cut(baseName(sprintfHole().ReplaceAllString(path, "")), ".")
	return []output{{table: p.encode(t, "json_lines"), name: constantPart(base)}}
}

func (p *plugin) socketOutput() []output {
	p.only("mode", "client")
	p.ignore("reconnect_interval retry_count retry_backoff_ms")
	scheme, isSecure := p.Name, p.flag(false, "ssl_enabled", "ssl_enable")
	if isSecure {
		scheme = "tls"
	}
	t := newRule(p.Name, "address", scheme+"://"+hostAndPort(p.required("host"), p.required("port")), "tls", p.clientTLS(isSecure))
	if p.Name == "udp" {
		t.with("framing", "none")
	} else if name := p.codec("json").Name; name == "json" || name == "plain" {
		p.note("each event is followed by a newline")
	}
	return []output{{table: p.encode(t, "json")}}
}

func (p *plugin) gelfOutput() []output {
	p.note("level, sender and short_message are found as Skidway's `gelf` output does; see that the receiver shows what you expect")
	address := strings.ToLower(cmp.Or(p.text("protocol"), "udp")) + "://" + hostAndPort(p.required("host"), cmp.Or(p.text("port"), "12201"))
	return []output{{table: newRule("gelf", "address", address, "chunk_size", p.text("chunksize"))}}
}

func (p *plugin) lumberjackOutput() []output {
	p.ignore("flush_size idle_flush_time")
	p.only("codec", "json")
	p.note("events are sent whole, as a Beat sends them; the receiver needs no json codec")
	var addresses []string
	for _, host := range p.texts("hosts") {
		addresses = append(addresses, "tls://"+hostAndPort(host, p.required("port")))
	}
	return []output{{table: newRule("lumberjack", "address", addresses, "tls", newTable("ca", p.path(p.text("ssl_certificate"))))}}
}

func (p *plugin) kafkaOutput() []output {
	p.ignore("acks batch_size linger_ms buffer_memory retries retry_backoff_ms reconnect_backoff_ms request_timeout_ms max_request_size metadata_max_age_ms")
	topic := p.required("topic_id")
	t := p.kafka().with("topic", p.template(topic), "key", p.template(p.text("message_key")), "compression", p.text("compression_type"))
	return []output{{table: p.encode(t, "plain"), name: constantPart(topic)}}
}

func (p *plugin) httpOutput() []output {
	p.ignore("automatic_retries retry_failed retry_non_idempotent pool_max pool_max_per_route keepalive connect_timeout socket_timeout request_timeout " +
		"validate_after_inactivity follow_redirects cookies retryable_codes")
	p.only("http_method", "post", "POST")
	p.only("format", "json", "json_batch", "message")
	url, headers := p.required("url"), p.headers("headers")
	if isDynamic(url) || urlLogin().MatchString(url) {
		p.refuse("the URL depends on the event or holds a login; give the output a constant `address`, and `headers`")
		url = ""
	}
	t := newRule("http", "address", url, "framing", "single", "tls", p.clientTLS(strings.HasPrefix(url, "https")))
	if tokenInURL().MatchString(url) && !hasVariable(url) {
		t.with("address", p.secret("url", url))
	}
	switch p.text("format") {
	case "json_batch":
		t.with("framing", "array")
	case "message":
		t.with("template", p.template(p.required("message")))
	}
	if p.flag(false, "http_compression") {
		t.with("compression", "gzip")
	}
	return []output{{table: t.with("headers", headers.with("Content-Type", p.text("content_type")))}}
}

// pipelineSocket is where the pipeline with this address takes its events.
func pipelineSocket(address string) string { return "unix://pipeline-" + address + ".sock" }

func (p *plugin) pipelineOutput() (all []output) {
	p.ignore("ensure_delivery")
	for _, address := range p.texts("send_to") {
		p.c.senders[address] = p.Position
		all = append(all, output{table: newRule("zeromq", "address", pipelineSocket(address)), name: "to " + address})
	}
	return all
}

var (
	urlLogin = lazyRegexp(`^(\w+://)?([^/:@]*):([^@]*)@`)
	// tokenInURL finds what a webhook's address has to keep others out.
	tokenInURL = lazyRegexp(`(?i)//[^/]+/.*(?:[\w-]{20}|\?.*(?:key|token|secret|sig|pass|code)|hook|services/)`)
	// hostParts finds the scheme, host, port and path.
	hostParts = lazyRegexp(`^(\w+://)?(\[[^\]]*\]|[^:/]*)(:\d+)?(.*)$`)
)

func (p *plugin) searchOutput() []output {
	p.ignore("sniffing sniffing_delay flush_size idle_flush_time timeout pool_max pool_max_per_route retry_initial_interval retry_max_interval " +
		"retry_on_conflict resurrect_delay validate_after_inactivity healthcheck_path cluster node_name max_retries codec data_stream_sync_fields data_stream_auto_routing")
	p.only("action", "index", "create")
	p.only("doc_as_upsert", "false")
	if len(p.values("template", "template_name", "template_overwrite", "template_api", "manage_template", "ilm_policy", "ilm_pattern")) > 0 {
		p.note("Skidway installs no template or lifecycle policy; those that the cluster has stay, and a new cluster needs them put there")
	}
	if p.has("document_type", "index_type") {
		p.note("documents are sent without a type, which needs Elasticsearch 7 or later, or OpenSearch")
	}
	if p.flag(false, "embedded") || !slices.Contains([]string{"", "http", "https"}, p.text("protocol")) {
		p.note("events go to the cluster's HTTP port; see that `address` is right")
	}
	t := newRule("opensearch")
	index := p.index()
	p.searchAddresses(t)
	t.with("index", p.template(index), "ingest_pipeline", p.template(p.text("pipeline")), "dotted_keys", "keep")
	if p.flag(false, "http_compression") || cmp.Or(p.text("compression_level"), "0") != "0" {
		t.with("compression", "gzip")
	}
	headers := p.headers("custom_headers")
	if p.has("api_key") {
		p.note("set ELASTICSEARCH_API_KEY to the key in its encoded form, which is the Base64 of id:key")
		headers.with("Authorization", "ApiKey ${ELASTICSEARCH_API_KEY:not-set}")
	}
	out := output{table: t.with("headers", headers), name: constantPart(index)}
	if id := p.text("document_id"); slices.Contains(p.c.fingerprints, field(onlyField(id))) {
		p.note("of the events that share a fingerprint the first is kept, where Logstash keeps the last")
		out.before = rules(newRule("fingerprint", "fields", field(onlyField(id)), "as_id", true))
	} else if id != "" {
		p.refuse("a document's id is the event's, and a document is never updated; for one copy of each, write a `fingerprint` rule with as_id = true")
	}
	return []output{out}
}

func (p *plugin) index() string {
	index, alias, stream := p.text("index"), p.text("ilm_rollover_alias"), p.text("data_stream")
	dataStream := cmp.Or(p.text("data_stream_type"), "logs") + "-" + cmp.Or(p.text("data_stream_dataset"), "generic") + "-" + cmp.Or(p.text("data_stream_namespace"), "default")
	switch lifecycle := p.text("ilm_enabled"); {
	case alias != "" && lifecycle != "false":
		return alias
	case index != "":
		return index
	case stream == "true" || stream != "false" && p.ecs && p.Name == "elasticsearch":
		p.note("all events go to the data stream %s, whatever their own data_stream fields say; `index` can be a template of those", dataStream)
		return dataStream
	}
	p.note("with no `index`, events go to Logstash's daily indexes; if it wrote to the alias `logstash`, name that")
	return p.named("logstash", "ecs-logstash") + "-%{+yyyy.MM.dd}"
}

func (p *plugin) searchAddresses(t *table) {
	scheme, user, password := "http://", p.text("user"), p.text("password")
	if p.flag(false, "ssl", "ssl_enabled") || p.text("protocol") == "https" {
		scheme = "https://"
	}
	hosts, isSecure := splitList(cmp.Or(strings.Join(p.texts("hosts", "host"), " "), "127.0.0.1")), scheme == "https://"
	port, path := ":"+cmp.Or(p.text("port"), "9200"), p.text("path")
	if path != "" {
		path = "/" + strings.Trim(path, "/")
	}
	for i, host := range hosts {
		if login := urlLogin().FindStringSubmatch(host); login != nil && !hasVariable(login[2]+":") && !strings.Contains(login[2], "${") {
			host, user, password = login[1]+host[len(login[0]):], login[2], login[3]
		}
		if variable := variablePattern().FindStringSubmatch(host); variable != nil && variable[0] == host {
			p.note("%s must hold one address, with its port, and with https:// if it has TLS", variable[1])
			isSecure = isSecure || strings.HasPrefix(variable[3], "https") || p.has("cacert", "ssl_certificate_authorities")
			hosts[i] = host
		} else if parts := hostParts().FindStringSubmatch(host); hasVariable(host) {
			hosts[i] = cmp.Or(parts[1], scheme) + host[len(parts[1]):] + path
		} else {
			hosts[i] = cmp.Or(parts[1], scheme) + parts[2] + cmp.Or(parts[3], port) + cmp.Or(path, parts[4])
		}
		isSecure = isSecure || strings.HasPrefix(hosts[i], "https")
	}
	t.with("address", oneOrList(hosts), "user", user, "password", p.login("password", password), "tls", p.clientTLS(isSecure))
}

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
