package parse

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

// A grokCase is a line, and the fields that Logstash's pattern files give; none
// if it does not match.
type grokCase struct {
	Patterns, Grok, Line string
	Fields               map[string]any
}

// agreement runs the cases for which use returns definitions, and counts those
// that give exactly Logstash's fields.
func agreement(t *testing.T, use func(grokCase) definitions) (same, all int) {
	compiled := map[string]*regex{}
	for _, line := range sampleLines(t, "grok-cases.jsonl") {
		var c grokCase
		testkit.Must(t, json.Unmarshal([]byte(line), &c))
		definitions, key := use(c), c.Patterns+c.Grok
		if definitions == nil {
			continue
		}
		all++
		if compiled[key] == nil {
			x, err := newGrok(c.Grok, definitions, time.Minute, yearsEnd(t))
			if err != nil {
				t.Logf("%s %s: %v", c.Patterns, c.Grok, err)
				continue
			}
			compiled[key] = x
		}
		var got map[string]any
		if e, text := newEvent(c.Line); compiled[key].capture(e, text, false).Matched {
			got = fieldsOf(t, e.String())
			delete(got, "@metadata")
		}
		if reflect.DeepEqual(got, c.Fields) {
			same++
		} else {
			t.Logf("%s %s on %q\n got %v\nwant %v", c.Patterns, c.Grok, c.Line, got, c.Fields)
		}
	}
	t.Logf("%d of %d cases agree", same, all)
	return same, all
}

func TestLogstashPatternFilesGiveLogstashFields(t *testing.T) {
	root := os.Getenv("LOGSTASH_PATTERNS")
	if root == "" {
		t.Skip("set LOGSTASH_PATTERNS to the patterns folder of logstash-patterns-core")
	}
	sets := map[string]definitions{"ecs-v1": builtInPatterns(), "legacy": builtInPatterns()}
	for name, set := range sets {
		testkit.Must(t, set.readDir(filepath.Join(root, name)))
		for pattern := range set {
			if _, err := newGrok("%{"+pattern+"}", set, time.Minute, yearsEnd(t)); err != nil && set[pattern].file != "" {
				t.Errorf("%s: %v", pattern, err)
			}
		}
	}
	// One case differs: Logstash reads a number from the start of a :float capture
	// and drops the rest, where Skidway keeps the text.
	if same, all := agreement(t, func(c grokCase) definitions { return sets[c.Patterns] }); same < all-1 || all == 0 {
		t.Fail()
	}
}

func TestBuiltInPatternsGiveLogstashFields(t *testing.T) {
	compound := regexp.MustCompile(`HTTPD_|SYSLOG(LINE|5424|PAM)|CRONLOG|JAVA|CATALINA|TOMCAT|BIND9`)
	base := regexp.MustCompile(`EMAIL|HTTPDATE|IPORHOST|IPV4|LOGLEVEL|PATH|URI|URN|JAVACLASS|JAVAFILE`) // the same in both sets
	builtIn := builtInPatterns()
	same, all := agreement(t, func(c grokCase) definitions {
		if base.MatchString(c.Grok) || c.Patterns == "ecs-v1" && compound.MatchString(c.Grok) {
			return builtIn
		}
		return nil
	})
	if same != all || all < 150 {
		t.Fail()
	}
}
