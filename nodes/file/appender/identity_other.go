//go:build !linux

package appender

func birthTime(string) int64 { return 0 }
