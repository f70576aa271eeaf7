package syslog_test

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/sockettest"
	"github.com/skidway/skidway/nodes/syslog"
)

var networks = []string{"tcp", "udp", "tls"}

func counted(message string) string { return fmt.Sprint(len(message), " ", message) }

func scanCounted(data []byte, _ bool) (int, []byte, error) {
	digits, rest, ok := bytes.Cut(data, []byte(" "))
	if !ok {
		return 0, nil, nil
	}
	size, err := strconv.Atoi(string(digits))
	if err != nil || size > len(rest) {
		return 0, nil, err
	}
	return len(digits) + 1 + size, rest[:size], nil
}

func TestInputContract(t *testing.T) {
	sockettest.Each(t, networks, func(t *testing.T, scheme string) {
		nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
			return sockettest.NewPlace(t, scheme).Source("syslog", func(message string) string {
				message = "<14>1 - web1 app - - - " + message
				if scheme == "tls" {
					return counted(message)
				}
				return message + "\n"
			})
		}, syslog.Input)
	})
}

func TestSenderContract(t *testing.T) {
	sockettest.Each(t, networks, func(t *testing.T, scheme string) {
		nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
			split := bufio.ScanLines
			if scheme == "tls" {
				split = scanCounted
			}
			return sockettest.NewPlace(t, scheme).Peer("syslog", split, stored)
		}, syslog.Output)
	})
}

func TestFramingIsToldPerMessage(t *testing.T) {
	place := sockettest.NewPlace(t, "tcp")
	n := sockettest.Receive(t, place.Keys("syslog"), "{host}|{message}", syslog.Input)
	testkit.Must(t, place.Say("<14>one\x00<14>two\x00<14>three\x00", counted("<14>1 - web1 - - - - a\nb"), "404 not found\r\n", "<14>last"))
	sockettest.Expect(t, n, "127.0.0.1|one", "127.0.0.1|two", "127.0.0.1|three", "web1|a\nb", "127.0.0.1|404 not found", "127.0.0.1|last")
}

func TestTheParserAppliesToMSGOnEveryAddress(t *testing.T) {
	tcp, udp := sockettest.NewPlace(t, "tcp"), sockettest.NewPlace(t, "udp")
	n := sockettest.Receive(t, fmt.Sprintf("type = 'syslog'\nparser = 'json'\naddress = [%q, %q]", tcp, udp), "{app} {user} {message} {tags}", syslog.Input)
	testkit.Must(t, tcp.Say(`<14>1 - web1 login - - - {"user":"u1"}`))
	n.Await("out", 1)
	testkit.Must(t, udp.Say("<14>1 - web1 login - - - not JSON\n"))
	sockettest.Expect(t, n, "login u1 - -", `login - not JSON ["_parse_failure"]`)
}

func TestARelayPassesTheOriginalText(t *testing.T) {
	sockettest.Each(t, []string{"tcp", "udp", "tls", "unix"}, func(t *testing.T, scheme string) {
		first, second := sockettest.NewPlace(t, "tcp"), sockettest.NewPlace(t, scheme)
		n := sockettest.Receive(t, second.Keys("syslog")+"store_full_message = true", "{full_message}", syslog.Input)
		nodetest.Start(t, "routes.main.path = 'in => out'\n[inputs.in]\nstore_full_message = true\n"+first.Keys("syslog")+
			"[outputs.out]\nformat = 'full_message'\nheader = 'none'\n"+second.Keys("syslog"), syslog.Input, syslog.Output)
		lines := []string{"Mar  4 09:10:11 web1 app: no PRI", "<189>71: sw3: *Mar  4 09:10:11.250 UTC: %LINK-5-CHANGED: up", "404 not found"}
		for _, line := range lines {
			testkit.Must(t, first.Say(line+"\n"))
		}
		sockettest.Expect(t, n, lines...)
	})
}

func TestAValueCannotForgeAMessage(t *testing.T) {
	keys := sockettest.NewPlace(t, "tcp").Keys("syslog")
	n := sockettest.Receive(t, keys, "{host} {sd.t.a} {message}", syslog.Input)
	sockettest.Transmit(t, keys, syslog.Output).Feed("in", `{"sd":{"t":{"a":"\n<1>"}},"message":"a\n<2>b\u0000<3>c"}`, `{"host":"web1","n":1}`)
	host, _ := os.Hostname()
	sockettest.Expect(t, n, host+` \n<1> a\n<2>b\0<3>c`, `web1 - {"host":"web1","n":1}`)
}
