package parse

func (l *syslogLine) legacy(i int) (int, bool) { return i, i > 0 }
