package catalog_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/skidway/skidway/component/testkit"
)

func relpSource(w *world) (string, func()) {
	address := testkit.FreeAddress(w)
	return addressKey("tcp", address), func() {
		text := "1 open 14 relp_version=0\n"
		for i, record := range w.records(asSyslog) {
			text += fmt.Sprintf("%d syslog %d %s\n", i+2, len(record), record)
		}
		connect(w.T, address, text)
	}
}

func relpDestination(w *world, in *inbox) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(w, err)
	w.Cleanup(func() { listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		for stream := bufio.NewReader(conn); ; {
			var number, length int
			var command string
			_, err := fmt.Fscan(stream, &number, &command, &length)
			data := make([]byte, length+1)
			if _, short := io.ReadFull(stream, data); err != nil || short != nil {
				return
			}
			if command == "syslog" {
				in.add(readSyslog(strings.TrimPrefix(string(data), " ")))
			}
			fmt.Fprintf(conn, "%d rsp 22 200 OK\ncommands=syslog\n", number)
		}
	}()
	return addressKey("tcp", listener.Addr().String())
}
