package container

import (
	"regexp"

	"github.com/skidway/skidway/event"
)

// The groups are named for the fields they give.
var layouts = []*regexp.Regexp{
	// The kubelet's files, then its links to them, then Docker's files.
	regexp.MustCompile(`/(?P<namespace>[^/_]+)_(?P<pod>[^/_]+)_[0-9a-f-]+/(?P<container>[^/]+)/\d+\.log[^/]*$`),
	regexp.MustCompile(`/(?P<pod>[^/_]+)_(?P<namespace>[^/_]+)_(?P<container>[^/_]+)-[0-9a-f]+\.log$`),
	regexp.MustCompile(`/(?P<container>[0-9a-f]{64})-json\.log[^/]*$`),
}

// An Origin is what a log file's path says about its container.
type Origin []label

type label struct {
	name  event.Name
	value string
}

// OriginOf finds namespace, pod and container in path, as far as it has them.
func OriginOf(path string) (origin Origin) {
	for _, layout := range layouts {
		if values := layout.FindStringSubmatch(path); values != nil {
			for i, name := range layout.SubexpNames()[1:] {
				origin = append(origin, label{event.NameOf(name), values[i+1]})
			}
			break
		}
	}
	return origin
}

// AddTo sets the origin's fields in e.
func (o Origin) AddTo(e event.Event) {
	for _, l := range o {
		e.Set(l.name, e.Batch().PutString(l.value))
	}
}
