package parse

import "github.com/skidway/skidway/event"

var (
	sequenceField = event.NameOf("sequence")
	counterField  = event.NameOf("counter")
	nodeField     = event.NameOf("node")

	mnemonicName = classOf(letterBytes + digitBytes + "-_")
	nodeName     = classOf(letterBytes + digitBytes + "/")
)

// mnemonicAt returns the LINK-3-UPDOWN of a message that begins %LINK-3-UPDOWN:.
func (l *syslogLine) mnemonicAt(i int) span {
	if !at(l.text, i, '%') {
		return span{}
	}
	s := span{i + 1, mnemonicName.skip(l.text, i+1)}
	if until(l.text[:s.to], s.from, '-') == s.to || !at(l.text, s.to, ':') && !has(l.text, s.to, " :") {
		return span{}
	}
	return s
}

// cisco reads the headers of IOS, IOS XR, NX-OS, ASA and wireless controllers, in
// which all but the time may be missing:
//
//	COUNTER: HOST: SEQUENCE: *TIME ZONE: %MNEMONIC: text
//	COUNTER: HOST NODE:TIME ZONE : app[pid]: %MNEMONIC : text
//	HOST: *TASK: TIME: %MNEMONIC: text
func (l *syslogLine) cisco(i int) int {
	var host, node, task span
	counter, i := l.counterAt(i)
	if counter.empty() && at(l.text, i, ':') {
		i = blanks.skip(l.text, i+1)
	}
	sequence, i := l.counterAt(i)
	if name := (span{i, hostName.skip(l.text, i)}); name.to > i+1 && has(l.text, name.to-1, ": ") && l.scanCiscoTime(new(stamp), i) < 0 {
		host, i = span{i, name.to - 1}, name.to+1
	} else if !name.empty() && has(l.text, name.to, " :") {
		host, i = name, blanks.skip(l.text, name.to+len(" :"))
	} else if next := l.nodeAt(name.to + 1); at(l.text, name.to, ' ') && !next.empty() {
		host, node, i = name, next, next.to+1
	} else if alone := l.nodeAt(i); !alone.empty() {
		node, i = alone, alone.to+1
	}
	if sequence.empty() {
		sequence, i = l.counterAt(i)
	}
	if name := (span{i + 1, appName.skip(l.text, i+1)}); at(l.text, i, '*') && has(l.text, name.to, ": ") && l.scanCiscoTime(new(stamp), name.to+1) >= 0 {
		task, i = name, name.to+len(": ")
	}
	var t stamp
	if end := l.scanCiscoTime(&t, i); end >= 0 {
		// Without a counter or node, "app: Mar  4 09:10:11: text" is likelier.
		i = end
		if counter.empty() && node.empty() && l.mnemonicAt(i).empty() || !l.addLegacyTime(&t) {
			return -1
		}
	} else if counter.empty() || l.mnemonicAt(i).empty() {
		return -1
	} else if !host.empty() && digits[l.text[host.from]] { // an uptime, such as 1w2d
		host, i = (span{}), host.from
		if sequence.from > i {
			sequence = span{}
		}
	}
	l.addCount(counterField, counter)
	l.addCount(sequenceField, sequence)
	l.addPresent(hostField, host)
	l.addPresent(nodeField, node)
	if !task.empty() {
		l.addPresent(appField, task)
		return l.addTag(tag{}, i)
	}
	if !l.tagAt(i).hasPID() && l.mnemonicAt(i).empty() {
		return i
	}
	return l.tagged(i)
}

// scanCiscoTime reads a time and its colon. A leading * or . is the clock's status.
func (l *syslogLine) scanCiscoTime(t *stamp, i int) int {
	i = blanks.skip(l.text, i)
	if at(l.text, i, '*') || at(l.text, i, '.') {
		i++
	}
	end := t.ScanISO(l.text, i)
	if end < 0 {
		end = l.scanDate(t, i)
	}
	if end < 0 {
		return -1
	}
	end = blanks.skip(l.text, l.scanDateSuffix(t, end, true))
	if !at(l.text, end, ':') {
		return -1
	}
	return blanks.skip(l.text, end+1)
}

// counterAt reads "123: ", if it is there.
func (l *syslogLine) counterAt(i int) (span, int) {
	if end := digits.skip(l.text, i); end > i && has(l.text, end, ": ") {
		return span{i, end}, end + 2
	}
	return span{}, i
}

// nodeAt returns the RP/0/RSP0/CPU0 of "RP/0/RSP0/CPU0:".
func (l *syslogLine) nodeAt(i int) span {
	end := nodeName.skip(l.text, i)
	if !at(l.text, end, ':') || until(l.text[:end], i, '/') == end || !capitals[l.text[i]] {
		return span{}
	}
	return span{i, end}
}

func (l *syslogLine) addCount(name event.Name, s span) {
	if !s.empty() {
		l.add(name, l.number(s))
	}
}
