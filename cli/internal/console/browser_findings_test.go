package console

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/internal/pki"
	"github.com/skidway/skidway/nodes/file"
	"github.com/skidway/skidway/test/browsertest"
)

func TestFindingsInChromium(t *testing.T) {
	t.Parallel()
	browser := browsertest.Start(t)
	for name, c := range map[string]struct {
		prepare        func(*site)
		selector, want string
	}{
		"an expired certificate":         {expireACertificate, ".finding.bad", "ca.pem expired"},
		"a glob that matches nothing":    {followNothing, ".finding.warn", "input logs has a pattern that finds nothing"},
		"a broker without receivers":     {addALoneBroker, ".finding.warn", "broker hub has no receivers"},
		"a destination that never reads": {sendToADeafStore, ".finding.bad", "does not take or answer what is sent"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, twoRules)
			c.prepare(s)
			p := openTab(browser, s, s.console.URL())
			p.await(c.selector, c.want)
			p.wantCount(".finding.good", 0)
		})
	}
}

func expireACertificate(s *site) {
	authority, err := pki.NewAuthority("old authority", -time.Minute)
	testkit.Must(s, err)
	testkit.WriteFile(s, s.beside("ca.pem"), string(authority.Cert))
	s.edit(`"`+s.store+`"`, "'"+strings.Replace(s.store, "http:", "https:", 1)+"'\ntls = { ca = 'ca.pem' }").startNode()
}

func followNothing(s *site) { s.follow("absent/*.log") }

// follow starts the node with an input that reads the files of this pattern.
func (s *site) follow(pattern string) {
	s.config.Catalog.Inputs = append(s.config.Catalog.Inputs, file.Input)
	s.edit("[routes.main]", "[inputs.logs]\ntype = 'file'\npaths = '"+pattern+"'\n[routes.logs]\npath = 'logs => store'\n[routes.main]").startNode()
}

func addALoneBroker(s *site) {
	broker := fmt.Sprintf("[brokers.hub]\nfrontend = 'tcp://%s'\nbackend = 'tcp://%s'\n", testkit.FreeAddress(s), testkit.FreeAddress(s))
	s.edit("[routes.main]", broker+"[routes.main]").startNode()
}

func sendToADeafStore(s *site) {
	deaf, err := net.Listen("tcp", "127.0.0.1:0") // the kernel accepts for it
	testkit.Must(s, err)
	s.Cleanup(func() { deaf.Close() })
	s.edit(s.store, "http://"+deaf.Addr().String()).startNode().send("{}")
}

func TestFindingsHideVariables(t *testing.T) {
	t.Setenv("LOG_DIR", "private-directory")
	s := newSite(t, twoRules)
	s.follow("${LOG_DIR}/*.log")
	var reply string
	testkit.Eventually(t, "the finding", func() bool {
		_, reply = s.do(s.request("status", nil))
		return strings.Contains(reply, "finds nothing")
	})
	if strings.Contains(reply, "private-directory") || !strings.Contains(reply, "${LOG_DIR}") {
		t.Errorf("the page got %s", reply)
	}
}
