// Package relp receives and sends syslog over RELP, rsyslog's protocol with
// acknowledgements.
package relp

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// The commands.
const (
	commandOpen        = "open"
	commandSyslog      = "syslog"
	commandClose       = "close"
	commandAnswer      = "rsp"
	commandServerClose = "serverclose"
)

const (
	// Transactions are numbered from 1 to lastNumber, and then from 1 again.
	lastNumber = 999_999_999
	mostDigits = 9

	statusOK = "200 OK"
	// offers follows the version in an open command, and in its answer.
	offers = "\nrelp_software=skidway\ncommands=syslog"
)

var schemes = []string{"tcp", "tls"}

// errProtocol is wrapped by every error that blames the peer's bytes. None quotes them.
var errProtocol = errors.New("not valid RELP")

func protocolError(problem string) error { return fmt.Errorf("%w: %s", errProtocol, problem) }

// numberAfter returns the number of the transaction that comes count after number.
func numberAfter(number, count int) int { return (number+count-1)%lastNumber + 1 }

// A frame is "NUMBER COMMAND LENGTH DATA\n", with no space after a length of 0.
type frame struct {
	number  int
	command string
	data    []byte
}

func appendFrame[Data string | []byte](dst []byte, number int, command string, data Data) []byte {
	dst = append(strconv.AppendInt(dst, int64(number), 10), ' ')
	dst = strconv.AppendInt(append(append(dst, command...), ' '), int64(len(data)), 10)
	if len(data) > 0 {
		dst = append(append(dst, ' '), data...)
	}
	return append(dst, '\n')
}

// A part is the piece of a frame that a decoder expects next.
type part int

const (
	inNumber part = iota
	inCommand
	inLength
	inData
)

// A decoder finds the frames in a stream, however it is cut into chunks.
type decoder struct {
	// limit is how much of a frame's data is kept. The rest is skipped.
	limit int

	part part
	// seen counts the bytes of the part so far.
	seen           int
	number, length int
	word           [len(commandServerClose)]byte
	command        string
	// held is the data that came in earlier chunks.
	held []byte
}

// inFrame reports whether a frame has begun and not ended.
func (d *decoder) inFrame() bool { return d.part != inNumber || d.seen > 0 }

// push calls handle for each frame that ends in chunk. The frame's data is valid
// only during the call. After an error the decoder is of no more use.
func (d *decoder) push(chunk []byte, handle func(frame) error) error {
	for len(chunk) > 0 {
		if d.part != inData {
			used, err := d.readHeader(chunk)
			if err != nil {
				return err
			}
			chunk = chunk[used:]
			continue
		}
		size := min(d.length-d.seen, len(chunk))
		data := chunk[:min(size, d.limit-len(d.held))]
		if size == len(chunk) {
			d.held, d.seen = append(d.held, data...), d.seen+size
			return nil
		}
		if chunk[size] != '\n' {
			return protocolError("a frame does not end where its length says")
		}
		if len(d.held) > 0 {
			data = append(d.held, data...)
		}
		whole := frame{d.number, d.command, data}
		*d, chunk = decoder{limit: d.limit}, chunk[size+1:]
		if err := handle(whole); err != nil {
			return err
		}
	}
	return nil
}

// readHeader takes bytes up to the start of the data, and returns how many.
func (d *decoder) readHeader(chunk []byte) (int, error) {
	for i, c := range chunk {
		digit := '0' <= c && c <= '9' && d.seen < mostDigits
		switch {
		case d.part == inNumber && digit:
			d.number, d.seen = 10*d.number+int(c-'0'), d.seen+1
		case d.part == inLength && digit:
			d.length, d.seen = 10*d.length+int(c-'0'), d.seen+1
		case d.part == inCommand && c != ' ' && d.seen < len(d.word):
			d.word[d.seen], d.seen = c, d.seen+1
		case d.part == inCommand:
			d.command = commandNamed(d.word[:d.seen])
			if d.command == "" || c != ' ' {
				return 0, protocolError("a frame has an unknown command")
			}
			d.part, d.seen = inLength, 0
		case d.seen > 0 && d.part == inNumber && c == ' ':
			d.part, d.seen = inCommand, 0
		case d.seen > 0 && d.part == inLength && c == ' ':
			d.part, d.seen = inData, 0
			return i + 1, nil
		case d.seen > 0 && d.part == inLength && c == '\n' && d.length == 0:
			d.part, d.seen = inData, 0
			return i, nil
		default:
			return 0, protocolError("a frame does not start with a number, a command and a length; check the port, and whether both ends use TLS")
		}
	}
	return len(chunk), nil
}

func commandNamed(word []byte) string {
	for _, command := range [...]string{commandSyslog, commandAnswer, commandOpen, commandClose, commandServerClose} {
		if string(word) == command {
			return command
		}
	}
	return ""
}

// offered returns the value of an offer in an open command or its answer.
func offered(data []byte, name string) string {
	for line := range strings.SplitSeq(string(data), "\n") {
		if value, ok := strings.CutPrefix(line, name+"="); ok {
			return value
		}
	}
	return ""
}
