// Package catalog is the one list that joins the protocols to the node.
package catalog

import (
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/nodes/bigquery"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/file"
	"github.com/skidway/skidway/nodes/fluent"
	"github.com/skidway/skidway/nodes/forward"
	"github.com/skidway/skidway/nodes/gelf"
	"github.com/skidway/skidway/nodes/http"
	"github.com/skidway/skidway/nodes/journald"
	"github.com/skidway/skidway/nodes/kafka"
	"github.com/skidway/skidway/nodes/kubernetes"
	"github.com/skidway/skidway/nodes/lumberjack"
	"github.com/skidway/skidway/nodes/opensearch"
	"github.com/skidway/skidway/nodes/otlp"
	"github.com/skidway/skidway/nodes/relp"
	"github.com/skidway/skidway/nodes/s3"
	"github.com/skidway/skidway/nodes/splunk"
	"github.com/skidway/skidway/nodes/stdio"
	"github.com/skidway/skidway/nodes/syslog"
	"github.com/skidway/skidway/nodes/tcp"
	"github.com/skidway/skidway/nodes/udp"
	"github.com/skidway/skidway/nodes/zeromq"
)

// All holds every input and output type, and the rules that package filter lacks.
var All = config.Catalog{
	Inputs: []component.InputType{
		stdio.Input,
		tcp.Input,
		udp.Input,
		syslog.Input,
		relp.Input,
		lumberjack.Input,
		fluent.Input,
		kafka.Input,
		gelf.Input,
		zeromq.Input,
		file.Input,
		journald.Input,
		http.Input,
		otlp.Input,
		forward.Input,
	},
	Outputs: []component.OutputType{
		stdio.Output,
		tcp.Output,
		udp.Output,
		syslog.Output,
		relp.Output,
		lumberjack.Output,
		kafka.Output,
		gelf.Output,
		zeromq.Output,
		file.Output,
		http.Output,
		otlp.Output,
		forward.Output,
		opensearch.Output,
		bigquery.Output,
		splunk.Output,
		s3.Output,
	},
	Rules: []filter.RuleType{kubernetes.Rule},
}
