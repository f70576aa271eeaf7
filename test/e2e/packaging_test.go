package e2e

import (
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/skidway/skidway/component/testkit"
)

// A manifest is the parts of a Kubernetes object that concern the topology.
type manifest struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Template struct {
			Spec struct {
				Containers []struct {
					Args []string
					Env  []struct{ Name string }
				}
			}
		}
	}
}

func readManifests(t *testing.T) (all []manifest) {
	paths, err := filepath.Glob(testkit.Root("examples", "kubernetes", "*.yaml"))
	testkit.Must(t, err)
	for _, name := range paths {
		text, err := os.ReadFile(name)
		testkit.Must(t, err)
		for dec := yaml.NewDecoder(strings.NewReader(string(text))); ; {
			var m manifest
			if err := dec.Decode(&m); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatal(name, err)
			}
			all = append(all, m)
		}
	}
	return all
}

func TestEachKubernetesWorkloadPassesCheckWithItsOwnVariables(t *testing.T) {
	manifests := readManifests(t)
	files := manifests[slices.IndexFunc(manifests, func(m manifest) bool { return m.Kind == "ConfigMap" })].Data
	var kinds, variables []string
	for _, m := range manifests {
		for _, container := range m.Spec.Template.Spec.Containers {
			s := newSite(t, files[path.Base(container.Args[1])])
			for _, variable := range container.Env {
				s.env = append(s.env, variable.Name+"=some-value")
			}
			s.call("", append([]string{"check", "site.toml"}, container.Args[2:]...)...).want(t, 0, "is valid")
			kinds, variables = append(kinds, m.Kind), append(variables, s.env...)
		}
	}
	slices.Sort(kinds)
	if !slices.Equal(kinds, []string{"DaemonSet", "Deployment", "Deployment", "StatefulSet"}) {
		t.Errorf("checked %v", kinds)
	}
	whole := newSite(t, files["skidway.toml"])
	whole.env = variables
	if o := whole.call("", "check", "site.toml").want(t, 0, "is valid"); strings.Contains(o.stderr, "note:") {
		t.Error(o.stderr)
	}
}

// The service gives check the flags that it gives run.
func TestThePackagedTopologyPassesCheck(t *testing.T) {
	newSite(t, "").call("", "check", testkit.Root("packaging", "skidway.toml"), "--log-format", "json", "--log-level", "warn").want(t, 0, "is valid")
}
