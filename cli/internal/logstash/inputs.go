package logstash

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/skidway/skidway/cli/internal/logstash/syntax"
)

// An input is what one of Logstash's becomes.
type input struct {
	// tables has two for the syslog input, and otherwise one.
	tables []*table
	// origin is a grok pattern that finds in @source what Logstash adds of an event's origin.
	origin string
	// after are the rules that follow the codec's.
	after []*table
	// name is a word for the input that says more than its type.
	name string
	// isWhole says that events arrive with their fields.
	isWhole bool
}

func inputOf(name string) func(*plugin) input {
	return map[string]func(*plugin) input{
		"beats": (*plugin).beatsInput, "elastic_agent": (*plugin).beatsInput, "lumberjack": (*plugin).lumberjackInput, "file": (*plugin).fileInput,
		"gelf": (*plugin).gelfInput, "http": (*plugin).httpInput, "kafka": (*plugin).kafkaInput, "stdin": (*plugin).stdinInput,
		"syslog": (*plugin).syslogInput, "tcp": (*plugin).tcpInput, "udp": (*plugin).udpInput, "pipeline": (*plugin).pipelineInput,
		"journald": (*plugin).journaldInput,
	}[name]
}

// input adds what a plugin becomes to the topology, and returns the names.
func (c *converter) input(written *syntax.Plugin, comments []string) (names []string) {
	p := c.newPlugin(written)
	in := input{tables: rules(new(table))}
	var steps []string
	if convert := inputOf(p.Name); convert != nil {
		in = convert(p)
		steps = c.steps("from "+p.Name, p.inputRules(in))
	} else {
		p.refuseAll("input", "have the source send to one of Skidway's inputs")
	}
	in.tables[0].comments = comments
	p.finish("inputs", in.tables[0])
	for _, t := range in.tables {
		name := cmp.Or(p.text("id"), p.text("type"), in.name, p.Name)
		if len(in.tables) > 1 || c.taken["-"+name] && name != p.Name {
			name += " " + cmp.Or(t.text("type"), p.Name)
		}
		names = append(names, c.add("inputs", c.componentName(name), t.with("pipeline", steps)))
	}
	return names
}

// inputRules returns those that give an input's events the fields that Logstash's have.
func (p *plugin) inputRules(in input) (all []*table) {
	p.ignore("threads debug")
	if in.origin != "" {
		all = rules(newRule("parse", "field", "@source", "grok", in.origin, "tag_on_failure", noTags))
	}
	constants := new(table)
	if p.Name != "pipeline" {
		constants.with("@version", "1")
		all = withComments([]string{" The fields that Logstash's " + p.Name + " input gives."}, append(all, newRule("remove", "fields", []string{"@@source"})))
		all = slices.Concat(all, p.decode(in), in.after)
	}
	if kind := p.text("type"); in.isWhole && kind != "" { // an event's own type stays
		all = append(all, when(not(exists("type")).text, newRule("add", "fields", newTable("type", kind)))...)
	} else {
		constants.with("type", kind)
	}
	if tags := p.texts("tags"); slices.ContainsFunc(tags, isDynamic) {
		all = append(all, p.addTags("tags")...)
	} else {
		constants.with("tags", tags)
	}
	for _, t := range in.tables {
		t.with("fields", constants)
	}
	return append(all, p.addFields()...)
}

// peerPattern finds a peer's address, and its port unless that name is empty.
func peerPattern(address, port string) string {
	if port == "" {
		return `://\[?(?<` + address + `>.+?)\]?:\d+$`
	}
	return `://\[?(?<` + address + `>.+?)\]?:%{INT:` + port + `:int}$`
}

// listening returns the table of an input that listens, over the secure scheme if it has TLS.
func (p *plugin) listening(kind, plain, secure, port string) *table {
	host := cmp.Or(p.text("host"), "0.0.0.0")
	if host == "0.0.0.0" || host == "::" {
		host = "*"
	}
	scheme, tls := plain, (*table)(nil)
	if secure != "" {
		tls = p.serverTLS()
	}
	if tls != nil {
		scheme = secure
	}
	return newRule(kind, "address", scheme+"://"+hostAndPort(host, port), "tls", tls)
}

func (p *plugin) refuseProxyProtocol() {
	if p.flag(false, "proxy_protocol") {
		p.refuse("Logstash believes anyone's PROXY header; list your load balancers' networks in `proxy_protocol`")
	}
}

func hostAndPort(host, port string) string {
	if strings.Count(variablePattern().ReplaceAllString(host, ""), ":") > 1 && host[0] != '[' {
		host = "[" + host + "]"
	}
	return host + ":" + port
}

func (p *plugin) stdinInput() input {
	return input{tables: rules(newRule("stdin")), origin: "://(?<" + p.named("host", "[host][hostname]") + ">[^/]+)"}
}

func (p *plugin) fileInput() input {
	p.ignore("sincedb_path sincedb_write_interval sincedb_clean_after stat_interval discover_interval close_older max_open_files " +
		"file_chunk_size file_chunk_count file_sort_by file_sort_direction check_archive_validity")
	p.only("delimiter", "\n")
	paths, start := p.texts("path"), cmp.Or(p.text("start_position"), "end")
	t := newRule("file", "paths", paths, "exclude", p.texts("exclude"))
	if p.has("ignore_older") {
		p.note("files are read whatever their age; `exclude` those that are too old")
	}
	if p.text("mode") == "read" {
		start = "beginning"
		p.has("file_completed_action", "file_completed_log_path")
		p.note("a file that has been read is neither deleted nor logged; remove old files by other means")
	}
	if start == "beginning" {
		p.note("Logstash's sincedb is not read, so the first run sends all that the files hold; set start = \"end\" if that has been sent")
	} else {
		t.with("start", start)
	}
	if p.flag(false, "exit_after_read") {
		t.set("follow", false)
	}
	in := input{tables: rules(t), origin: "^file://(?<" + p.named("host", "[host][name]") + ">[^/]*)(?<" + p.named("path", "[log][file][path]") + ">.*)"}
	if len(paths) > 0 {
		in.name = strings.Trim(strings.TrimSuffix(path.Base(paths[0]), path.Ext(paths[0])), "*-_.")
	}
	return in
}

// journaldInput gives back the journal's own names to the fields that Skidway renames.
func (p *plugin) journaldInput() input {
	p.ignore("sincedb_path sincedb_write_interval")
	p.only("flags", "0", "1")
	p.note("events have no `cursor`, and an entry without SYSLOG_IDENTIFIER gets its _COMM as that")
	t, name := newRule("journald", "directory", p.text("path")), func(name string) string { return name }
	if p.flag(false, "lowercase") {
		t, name = t.with("lowercase", true), strings.ToLower
	}
	if oneBoot := p.flag(true, "thisboot"); p.text("seekto") != "head" {
		t.with("start", "end")
	} else if oneBoot {
		p.note("the first run reads earlier boots too; set start = \"end\" if those have been sent")
	}
	after := rules(
		newRule("set", "field", name("_HOSTNAME"), "expr", "host"),
		newRule("set", "field", name("PRIORITY"), "expr", `{emerg: "0", alert: "1", crit: "2", err: "3", warning: "4", notice: "5", info: "6", debug: "7"}[severity]`),
		newRule("remove", "fields", []string{"severity"}),
	)
	for _, names := range [][2]string{{"pid", name("_PID")}, {"app", name("SYSLOG_IDENTIFIER")}, {"message", name("MESSAGE")}} {
		if names[0] != names[1] {
			after = append(after, newRule("rename", "from", names[0], "to", names[1]))
		}
	}
	return input{tables: rules(t), after: after}
}

func (p *plugin) tcpInput() input {
	p.only("mode", "server")
	p.refuseProxyProtocol()
	p.ignore("tcp_keep_alive data_timeout")
	in := input{tables: rules(p.listening("tcp", "tcp", "tls", p.required("port")))}
	if p.flag(true, "dns_reverse_lookup_enabled") && !p.ecs {
		p.note("`host` is the peer's address, which Logstash would look up; add a `dns` rule for its name")
	}
	if !p.ecs || p.c.source.mentions("[input][tcp]") {
		in.origin = peerPattern(p.named("host", "[@metadata][input][tcp][source][ip]"), p.named("port", "[@metadata][input][tcp][source][port]"))
	}
	return in
}

func (p *plugin) udpInput() input {
	p.ignore("workers queue_size buffer_size")
	t := p.listening("udp", "udp", "", p.required("port")).with("framing", "none", "receive_buffer", p.text("receive_buffer_bytes"))
	return input{tables: rules(t), origin: peerPattern(cmp.Or(p.text("source_ip_fieldname"), p.named("host", "[host][ip]")), "")}
}

// The syslog input has labels of its own.
var (
	inputFacilityLabels = strings.Split("kernel,user-level,mail,system,security/authorization,syslogd,line printer,network news,UUCP,clock,"+
		"security/authorization,FTP,NTP,log audit,log alert,clock,local0,local1,local2,local3,local4,local5,local6,local7", ",")
	inputSeverityLabels = strings.Split("Emergency,Alert,Critical,Error,Warning,Notice,Informational,Debug", ",")
)

// syslogInput reads lines as Logstash's does, with grok, so that the same fields come of them.
func (p *plugin) syslogInput() input {
	p.refuseProxyProtocol()
	p.only("syslog_field", "message")
	p.ignore("locale")
	p.note("lines are read with Logstash's pattern, to keep its fields; Skidway's `syslog` input knows more dialects, under other names")
	priority := p.named("priority", "[log][syslog][priority]")
	pattern, _ := p.grokPattern(cmp.Or(p.text("grok_pattern"), "<%{POSINT:"+priority+":int}>%{SYSLOGLINE}"))

	after := append(rules(newRule("convert", "fields", newTable(field(priority), "int"))),
		p.decodePriority(priority, [4]string{"facility", "facility_label", "severity", "severity_label"}, inputFacilityLabels, inputSeverityLabels)...)
	after = append(after, setExpression("timestamp", "timestamp8601"),
		newRule("timestamp", "field", "timestamp", "timezone", p.text("timezone"), "tag_on_failure", []string{"_dateparsefailure"}))
	if p.ecs {
		after = append(after, newRule("remove", "fields", []string{"timestamp"}))
	}
	all := rules(newRule("parse", "grok", pattern, "names", p.named("logstash", ""), "tag_on_failure", []string{"_grokparsefailure_sysloginput"}, "on_success", after))
	if service := strings.Join(p.textsOr("service_type", "system"), ""); p.ecs && service != "" {
		all = append(all, when(not(exists("[service][type]")).text, newRule("add", "fields", newTable("service.type", service)))...)
	}
	p.note("a line that the pattern does not match is tagged, and gets no priority, facility or severity")
	port := cmp.Or(p.text("port"), "514")
	return input{
		tables: rules(p.listening("tcp", "tcp", "", port), p.listening("udp", "udp", "", port)),
		origin: peerPattern(p.named("host", "[host][ip]"), ""), after: all,
	}
}

func (p *plugin) beatsInput() input {
	p.ignore("client_inactivity_timeout executor_threads event_loop_threads congestion_threshold")
	p.only("add_hostname", "false")
	in := input{tables: rules(p.listening("lumberjack", "tcp", "tls", p.required("port"))), isWhole: true}
	if p.c.source.mentions("[ip_address]") || p.c.source.mentions("[input][beats]") {
		in.origin = peerPattern(p.named("[@metadata][ip_address]", "[@metadata][input][beats][host][ip]"), "")
	}
	if p.flag(true, "include_codec_tag") {
		in.after = addTags("beats_input_codec_" + p.codec("plain").Name + "_applied")
	}
	return in
}

func (p *plugin) lumberjackInput() input {
	p.ignore("congestion_threshold")
	return input{tables: rules(p.listening("lumberjack", "tcp", "tls", p.required("port"))), isWhole: true}
}

func (p *plugin) gelfInput() input {
	p.only("remap", "true")
	p.only("strip_leading_underscore", "true")
	p.note("events have the fields of Skidway's `gelf` input; compare some with `skidway tap`")
	in := input{isWhole: true, origin: peerPattern("source_host", "")}
	for _, scheme := range []string{"udp", "tcp"} {
		if p.flag(scheme == "udp", "use_"+scheme) {
			in.tables = append(in.tables, p.listening("gelf", scheme, "", cmp.Or(p.text("port_"+scheme), p.text("port"), "12201")))
		}
	}
	if in.tables == nil {
		p.refuse("it uses neither UDP nor TCP; correct the original")
		in.tables = rules(new(table))
	}
	return in
}

func (p *plugin) httpInput() input {
	p.ignore("max_pending_requests response_headers")
	p.only("response_code", "200")
	p.note("a request's headers are not kept, and its body is read as JSON if it is that, whatever its Content-Type")
	t := p.listening("http", "http", "https", cmp.Or(p.text("port"), "8080"))
	t.with("token", p.secret("password", p.text("password")), "max_body_size", p.text("max_content_length"))
	if p.has("user") {
		p.note("only the password is checked, and not the user's name")
	}
	in := input{tables: rules(t), origin: peerPattern(p.named("host", "[host][ip]"), "")}
	if p.codec("plain").Name == "plain" {
		in.after = rules(newRule("parse", "parser", "json", "move", true, "tag_on_failure", noTags))
	}
	t.with("parser", "text")
	return in
}

func (p *plugin) kafkaInput() input {
	p.ignore("consumer_threads enable_auto_commit auto_commit_interval_ms session_timeout_ms request_timeout_ms heartbeat_interval_ms max_poll_records " +
		"max_poll_interval_ms poll_timeout_ms fetch_max_bytes fetch_min_bytes fetch_max_wait_ms max_partition_fetch_bytes receive_buffer_bytes " +
		"partition_assignment_strategy metadata_max_age_ms reconnect_backoff_ms retry_backoff_ms connections_max_idle_ms check_crcs")
	t := p.kafka().with("topics", p.textsOr("topics", "logstash"), "group", cmp.Or(p.text("group_id"), "logstash"), "parser", "text")
	if p.text("auto_offset_reset") != "earliest" {
		t.with("start", "end")
	}
	in := input{tables: rules(t)}
	if decorate := p.text("decorate_events"); decorate != "" && decorate != "false" && decorate != "none" {
		p.note("[@metadata][kafka] has only the topic and the partition")
		in.origin = `^kafka://(?<[@metadata][kafka][topic]>.*)/%{INT:[@metadata][kafka][partition]:int}$`
	}
	return in
}

func (p *plugin) pipelineInput() input {
	address := p.required("address")
	p.c.receivers[address] = p.Position
	return input{tables: rules(newRule("zeromq", "address", pipelineSocket(address))), name: "from " + address, isWhole: true}
}
