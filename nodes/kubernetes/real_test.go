package kubernetes_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/file"
	"github.com/skidway/skidway/nodes/kubernetes"
	"github.com/skidway/skidway/nodes/nodetest"
)

const route = "inputs.in.type = 'feed'\noutputs.out.type = 'capture'\nroutes.main.path = 'in => describe => out'\n"

// A collector is a node that runs the rule.
type collector struct {
	*nodetest.Node
	t   *testing.T
	fed int
}

func startCollector(t *testing.T, node, address, tokenFile, more string) *collector {
	rule := fmt.Sprintf("[[pipelines.describe.rules]]\ntype = 'kubernetes'\nnode = %q\naddress = %q\ntoken_file = %q\n", node, address, tokenFile)
	return &collector{Node: nodetest.Start(t, route+rule+more, kubernetes.Rule), t: t}
}

func (c *collector) pass(object string) string {
	c.Feed("in", object)
	c.fed++
	return c.Await("out", c.fed)[c.fed-1]
}

// describe returns what becomes of a line of a pod's log.
func (c *collector) describe(pod, uid string) string {
	return c.pass(fmt.Sprintf(`{"namespace":"shop","pod":%q,"container":"app","@source":"file://n/var/log/pods/shop_%[1]s_%s/app/0.log"}`, pod, uid))
}

func (c *collector) awaitDescribed(pod, uid, part string) {
	c.t.Helper()
	testkit.Eventually(c.t, pod+" to have "+part, func() bool { return strings.Contains(c.describe(pod, uid), part) })
}

func (c *collector) awaitFault(part string) {
	c.t.Helper()
	testkit.Eventually(c.t, "the fault "+part, func() bool { return strings.Contains(fmt.Sprint(c.Status().Steps[0].Troubles), part) })
}

func (c *collector) awaitHealthy() {
	c.t.Helper()
	testkit.Eventually(c.t, "the fault to heal", func() bool { return len(c.Status().Steps[0].Troubles) == 0 })
}

func wantParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %s in %s", part, got)
		}
	}
}

const tagged = `"tags":["_rule_failure"]`

func label(value string) string { return fmt.Sprintf(`"labels":{"v":%q}`, value) }

func TestWithARealAPIServer(t *testing.T) {
	c := startCluster(t)
	token := c.token(t, "collector")
	tokenFile := c.mount(t, token)

	t.Run("the example's rights are the least", func(t *testing.T) {
		c.apply(t, "collector.yaml")
		testkit.Eventually(t, "the role to apply", func() bool {
			status, _ := c.request(token, http.MethodGet, "/api/v1/pods", "")
			return status == http.StatusOK
		})
		for _, path := range []string{"/api/v1/secrets", "/api/v1/nodes", shopPods + "/any/log", "/apis/apps/v1/replicasets"} {
			if status, _ := c.request(token, http.MethodGet, path, ""); status != http.StatusForbidden {
				t.Errorf("%s: %d", path, status)
			}
		}
	})

	t.Run("the manual's example", func(t *testing.T) {
		page, err := os.ReadFile(testkit.Root("docs", "kubernetes.md"))
		testkit.Must(t, err)
		example := regexp.MustCompile("(?s)```toml\n(.*?)```\n```text\n> (.*?)\n< (.*?)\n").FindStringSubmatch(string(page))
		uid := c.createPod(t, "node-1", "cart-7d9c5-x2k4p", `"labels":{"app.kubernetes.io/name":"cart","pod-template-hash":"7d9c5"},
			"annotations":{"example.com/team":"checkout","example.com/password":"hunter2"},
			"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"cart-7d9c5","uid":"1","controller":true}]`)
		t.Setenv("NODE_NAME", "node-1")
		topology := fmt.Sprintf("%s%saddress = %q\ntoken_file = %q\nwait = '30s'", route, example[1], c.address, tokenFile)
		n := &collector{Node: nodetest.Start(t, topology, kubernetes.Rule), t: t}
		want := regexp.MustCompile(`[0-9a-f-]{36}`).ReplaceAllString(example[3], uid)
		if got := n.pass(example[2]); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})

	t.Run("log files of pods that share a name, and of a static pod", func(t *testing.T) {
		logs := t.TempDir()
		n := nodetest.Start(t, fmt.Sprintf(`inputs.in = { type = 'file', paths = '%s/*/*/*.log', parser = ['container', 'json'] }
			outputs.out.type = 'capture'
			routes.main.path = 'in => describe => out'
			pipelines.describe.rules = [{ type = 'kubernetes', node = 'node-2', address = %q, token_file = %q, wait = '30s' }]`, logs, c.address, tokenFile),
			kubernetes.Rule, file.Input)
		testkit.Eventually(t, "the list", func() bool { return n.Count("describe", "pod_lists") == 1 })
		old := c.createPod(t, "node-2", "db-0", label("old"))
		c.deletePod(t, "db-0")
		current := c.createPod(t, "node-2", "db-0", label("new"))
		c.createPod(t, "node-2", "etcd-node-2", label("static")+`,"annotations":{"kubernetes.io/config.mirror":"0a1b2c"}`)
		for i, log := range []struct{ dir, want string }{
			{"shop_db-0_" + current + "/app", label("new") + `,"image":"cart:1.4"`},
			{"shop_db-0_" + old + "/setup", label("old") + `,"image":"setup:2"`},
			{"shop_etcd-node-2_0a1b2c/app", label("static")},
		} {
			testkit.WriteFile(t, filepath.Join(logs, log.dir, "0.log"), `2026-03-04T09:10:11Z stdout F {"kubernetes":"forged"}`+"\n")
			wantParts(t, n.Await("out", i+1)[i], log.want)
		}
	})

	t.Run("changes, and pods of other nodes", func(t *testing.T) {
		elsewhere := c.createPod(t, "node-9", "far", label("far"))
		uid := c.createPod(t, "node-3", "near", label("1"))
		n := startCollector(t, "node-3", c.address, tokenFile, "wait = '10ms'")
		n.awaitDescribed("near", uid, label("1"))
		c.call(t, http.MethodPatch, shopPods+"/near", `{"metadata":{`+label("2")+`}}`)
		n.awaitDescribed("near", uid, label("2"))
		wantParts(t, n.describe("far", elsewhere), tagged)
		wantParts(t, n.describe("near", "another-uid"), tagged)
	})

	t.Run("a token that is replaced", func(t *testing.T) {
		c.call(t, http.MethodPost, "/api/v1/namespaces/skidway/serviceaccounts", `{"metadata":{"name":"nobody"}}`)
		uid := c.createPod(t, "node-4", "web", label("web"))
		rotating := c.mount(t, "no-longer-valid")
		n := startCollector(t, "node-4", c.address, rotating, "wait = '10ms'")
		n.awaitFault("401")
		testkit.WriteFile(t, rotating, c.token(t, "nobody"))
		n.awaitFault("403")
		wantParts(t, n.describe("web", uid), tagged)
		testkit.WriteFile(t, rotating, token+"\n")
		n.awaitHealthy()
		n.awaitDescribed("web", uid, label("web"))
		if strings.Contains(n.Log.String(), "no-longer-valid") || strings.Contains(n.Log.String(), token) {
			t.Error("the log shows a token")
		}
	})

	t.Run("outages", func(t *testing.T) {
		first := c.createPod(t, "node-5", "first", label("first"))
		proxy := nodetest.NewProxy(t, c.address)
		proxy.Down()
		n := startCollector(t, "node-5", proxy.Address, tokenFile, "wait = '10ms'")
		n.awaitFault("refused")
		wantParts(t, n.describe("first", first), tagged)
		proxy.Up()
		n.awaitHealthy()
		n.awaitDescribed("first", first, label("first"))

		// The watch resumes, and so learns of a pod that no list would have.
		proxy.Down()
		n.awaitFault(proxy.Address)
		brief := c.createPod(t, "node-5", "brief", label("brief"))
		c.deletePod(t, "brief")
		wantParts(t, n.describe("first", first), label("first"))
		proxy.Up()
		n.awaitDescribed("brief", brief, label("brief"))
		if lists := n.Count("describe", "pod_lists"); lists != 1 {
			t.Errorf("%d lists", lists)
		}

		// A new process has forgotten the watch's version, and answers 410.
		proxy.Down()
		c.deletePod(t, "first")
		later := c.createPod(t, "node-5", "later", label("later"))
		c.server.Kill()
		c.start(t)
		proxy.Up()
		n.awaitDescribed("later", later, label("later"))
		n.awaitHealthy()
		wantParts(t, n.describe("first", first), label("first"))
		if lists := n.Count("describe", "pod_lists"); lists != 2 {
			t.Errorf("%d lists", lists)
		}
	})
}
