//go:build linux

package main

import (
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func TestShortCampaign(t *testing.T) {
	if testing.Short() {
		t.Skip("takes a minute")
	}
	output, err := exec.Command("go", "run", ".", "-duration", "40s", "-rate", "10000", "-faults", strconv.Itoa(2*len(kinds))).CombinedOutput()
	t.Logf("%s", output)
	testkit.Must(t, err)
	if strings.Contains(string(output), "NOT INJECTED") {
		testkit.Missing(t, "apt-get install nftables, and run as root or allow user namespaces")
	}
	for _, name := range kindNames() {
		if !regexp.MustCompile(`(?m)^` + name + ` +2$`).Match(output) {
			t.Errorf("%s was not injected twice", name)
		}
	}
	for _, shown := range []string{"poison events that are dead letters", "slow spells with timeouts and then progress", "then lost with a deleted disk"} {
		if !regexp.MustCompile(shown + ` +[1-9]`).Match(output) {
			t.Errorf("there were no %s", shown)
		}
	}
}

func TestTheSeedDecidesThePlan(t *testing.T) {
	same := func(a, b *fault) bool {
		return a.name == b.name && a.target == b.target && a.length == b.length && a.random.Uint64() == b.random.Uint64()
	}
	if plan := planFaults(7, 100, kinds); len(plan) != 100 || !slices.EqualFunc(plan, planFaults(7, 100, kinds), same) {
		t.Error("one seed gave two plans")
	}
	if slices.EqualFunc(planFaults(7, 100, kinds), planFaults(8, 100, kinds), same) {
		t.Error("two seeds gave one plan")
	}
}

func TestTheCampaignImportsNoneOfSkidway(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", ".").Output()
	testkit.Must(t, err)
	for _, name := range strings.Fields(string(packages)) {
		if own, ok := strings.CutPrefix(name, "github.com/skidway/skidway/"); ok && !strings.HasPrefix(own, "test/campaign") {
			t.Errorf("it imports %s", name)
		}
	}
}
