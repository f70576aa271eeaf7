package sandbox

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
)

// A Rule is what happens to some packets, in the words of nftables.
type Rule string

// DropTo discards what is sent to an address.
func DropTo(address string) Rule { return Rule("ip daddr " + address + " drop") }

// DropFrom discards what an address sends.
func DropFrom(address string) Rule { return Rule("ip saddr " + address + " drop") }

// Reset answers either end of a connection to an address with a reset.
func Reset(address string) Rule {
	const reset = " meta l4proto tcp tcp flags & rst == 0 reject with tcp reset\n"
	return Rule("ip daddr " + address + reset + "ip saddr " + address + reset)
}

// A Firewall filters a Sandbox's packets.
type Firewall struct {
	mu     sync.Mutex
	active []*[]Rule
}

// Impose applies rules, beside any others, until lift is called.
func (f *Firewall) Impose(rules ...Rule) (lift func() error, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.active = append(f.active, &rules)
	return func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.active = slices.DeleteFunc(f.active, func(other *[]Rule) bool { return other == &rules })
		return f.load()
	}, f.load()
}

func (f *Firewall) load() error {
	script := "add table ip campaign\nflush table ip campaign\ntable ip campaign {\nchain input {\ntype filter hook input priority 0\n"
	for _, rules := range f.active {
		for _, rule := range *rules {
			script += string(rule) + "\n"
		}
	}
	// Only root has sbin in its PATH.
	cmd := exec.Command("sh", "-c", "PATH=$PATH:/usr/sbin:/sbin exec nft -f -")
	cmd.Stdin = strings.NewReader(script + "}\n}\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("nftables: %w: %s", err, strings.TrimSpace(string(out)))
	}
	return nil
}
