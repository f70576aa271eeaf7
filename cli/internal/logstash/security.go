package logstash

import (
	"cmp"
	"slices"
	"strings"
)

// This file converts the settings of TLS and of logins, which have had many names.

const tlsTuning = "ssl_supported_protocols ssl_cipher_suites cipher_suites tls_min_version tls_max_version ssl_handshake_timeout ssl_protocol " +
	"ssl_keystore_type ssl_truststore_type ssl_endpoint_identification_algorithm"

// certificates returns the `tls` table. Java's stores are not read, so variables stand for their content.
func (p *plugin) certificates(withAuthority bool) *table {
	p.ignore(tlsTuning)
	authorities := p.texts("ssl_certificate_authorities", "cacert", "ssl_cacert")
	cert, key := p.text("ssl_certificate", "ssl_cert", "client_cert"), p.text("ssl_key", "client_key")
	if len(authorities) > 1 {
		p.refuse("`tls.ca` is one file; put all the authorities into it")
	}
	if p.has("ssl_key_passphrase", "ssl_key_password") {
		p.note("the key must not be encrypted; decrypt it with `openssl pkey`")
	}
	prefix := strings.ToUpper(p.Name)
	if p.has("truststore", "truststore_password", "ssl_truststore_path", "ssl_truststore_location", "ssl_truststore_password") {
		p.note("a Java trust store is not read; export it as PEM, and set %s_CA to that file", prefix)
		authorities = []string{"${" + prefix + "_CA}"}
	}
	if p.has("keystore", "keystore_password", "ssl_keystore_path", "ssl_keystore_location", "ssl_keystore_password") {
		p.note("a Java key store is not read; export it as PEM, and set %s_CERT and %[1]s_KEY to those files", prefix)
		cert, key = "${"+prefix+"_CERT}", "${"+prefix+"_KEY}"
	}
	t := newTable("cert", p.path(cert), "key", p.path(key))
	if withAuthority && len(authorities) > 0 {
		t.with("ca", p.path(authorities[0]))
	}
	return t
}

// serverTLS returns nil for a listener without TLS.
func (p *plugin) serverTLS() *table {
	usual := "none"
	if p.Name == "tcp" && p.flag(true, "ssl_verify") {
		usual = "required"
	}
	clients := cmp.Or(p.text("ssl_client_authentication", "ssl_verify_mode", "verify_mode"), usual)
	t := p.certificates(clients != "none")
	if p.has("ssl_extra_chain_certs") {
		p.note("`tls.cert` must hold the whole chain; append the files of `ssl_extra_chain_certs` to it")
	}
	if !p.flag(p.Name == "lumberjack", "ssl_enabled", "ssl_enable", "ssl") {
		return nil
	}
	if clients == "optional" || clients == "peer" {
		p.note("every client now needs a certificate; remove `tls.ca` to ask for none")
	}
	return t
}

// clientTLS returns the `tls` table for an address that has TLS, and otherwise nil.
func (p *plugin) clientTLS(isSecure bool) *table {
	t := p.certificates(true)
	if verifies := p.flag(true, "ssl_certificate_verification", "ssl_verify") && p.text("ssl_verification_mode") != "none"; !verifies && isSecure {
		p.note("Skidway always verifies the server; set `tls.ca`, and `tls.server_name` if its certificate has another name")
	}
	if !isSecure {
		return nil
	}
	return t
}

var jaasSetting = lazyRegexp(`\b(username|password)\s*=\s*\\?["'](.*?)\\?["']`)

// kafka returns what Kafka's input and output share.
func (p *plugin) kafka() *table {
	protocol := p.text("security_protocol")
	var brokers []string
	for _, broker := range splitList(cmp.Or(strings.Join(p.texts("bootstrap_servers"), ","), "localhost:9092")) {
		if strings.HasSuffix(protocol, "SSL") {
			broker = "tls://" + broker
		}
		brokers = append(brokers, broker)
	}
	t := newRule("kafka", "brokers", brokers, "client_id", p.text("client_id"), "tls", p.clientTLS(strings.HasSuffix(protocol, "SSL")))
	mechanism, login := p.text("sasl_mechanism"), map[string]string{"username": "${KAFKA_USER}", "password": "${KAFKA_PASSWORD}"}
	for _, found := range jaasSetting().FindAllStringSubmatch(p.text("sasl_jaas_config"), -1) {
		login[found[1]] = found[2]
	}
	if p.has("jaas_path") {
		p.note("the JAAS file is not read; set KAFKA_USER and KAFKA_PASSWORD")
	}
	switch {
	case hasVariable(protocol):
		p.refuse("`security_protocol` must be constant for the import; write its value in the original")
	case !strings.HasPrefix(protocol, "SASL"):
	case !hasVariable(mechanism) && !slices.Contains([]string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}, mechanism):
		p.refuse("only the SASL mechanisms PLAIN and SCRAM are spoken; give this client such a login")
	default:
		if hasVariable(mechanism) {
			p.note("the mechanism's name must be in lower case")
		} else {
			mechanism = strings.ToLower(mechanism)
		}
		t.with("sasl", mechanism, "user", login["username"], "password", p.login("password", login["password"]))
	}
	return t
}

var listItem = lazyRegexp(`(?:` + variableForm + `|[^,\s])+`)

// splitList splits at the commas and blanks that are outside variables.
func splitList(text string) []string { return listItem().FindAllString(text, -1) }

var secretHeader = lazyRegexp(`(?i)auth|key|token|secret|password|cookie`)

func (p *plugin) headers(setting string) *table {
	headers := new(table)
	p.eachPair(setting, func(name, value string) {
		if isDynamic(value) {
			p.refuse("the header %s depends on the event, but a request holds many; give it a constant value", name)
		}
		if secretHeader().MatchString(name) && !hasVariable(value) {
			value = p.login(name+" header", value)
		}
		headers.set(name, value)
	})
	return headers
}
