//go:build !linux

package main

import "log"

func main() { log.Fatal("the campaign needs Linux") }
