// The Go twins of weft's workloads. The command line and the output are those of ../harness.h.
// With three arguments it is the twin of ../../prompt instead. GOMAXPROCS sets the number of Ps.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A scale divides the size of a workload.
type scale int

func (s scale) of(full int) int { return max(full/int(s), 1) }

type workload struct {
	unit string
	body func(scale) (figure float64, checksum int)
}

var workloads = map[string]workload{
	"spawn":    {"ns/goroutine", spawn},
	"skynet":   {"ns/node", skynet},
	"pingpong": {"ns/trip", pingpong},
	"yield":    {"ns/yield", yield},
	"mpmc":     {"ns/item", mpmc},
	"select":   {"ns/item", selectFour},
	"sieve":    {"ns/candidate", sieve},
	"mutex":    {"ns/lock", mutex},
	"timers":   {"ns/sleep", timers},
	"blocked":  {"ms", blocked},
	"declared": {"us/turn", declared},
	"hogs":     {"ms", hogs},
	"parked":   {"bytes/goroutine", parked},
}

func nsEach(start time.Time, count int) float64 {
	return float64(time.Since(start)) / float64(count)
}

func msSince(start time.Time) float64 { return nsEach(start, 1_000_000) }

// work is the twin of the function in ../harness.cc.
//
//go:noinline
func work(microseconds int) uint64 {
	state := uint64(1)
	for step := microseconds * 400; step > 0; step-- {
		state = (state ^ (state >> 7)) * 0x9e3779b97f4a7c15
	}
	return state
}

// sleepThread makes an ordinary system call, which Go's library announces to its scheduler.
func sleepThread(duration time.Duration) {
	left := syscall.NsecToTimespec(int64(duration))
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}

// memoryInUse returns the resident memory and page tables of this process, in bytes.
func memoryInUse() int {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		log.Fatal(err)
	}
	words := strings.Fields(string(status))
	total := 0
	for _, field := range []string{"VmRSS:", "VmPTE:"} {
		kibibytes, err := strconv.Atoi(words[slices.Index(words, field)+1])
		if err != nil {
			log.Fatalf("cannot read %s in /proc/self/status", field)
		}
		total += kibibytes * 1024
	}
	return total
}

func badUsage() {
	names := strings.Join(slices.Sorted(maps.Keys(workloads)), " ")
	fmt.Fprintln(os.Stderr, "arguments: NAME [DIVISOR]\n  DIVISOR is a positive integer; NAME is one of", names)
	os.Exit(2)
}

func main() {
	if len(os.Args) == 4 {
		promptMain(os.Args[1], os.Args[2], os.Args[3])
		return
	}
	if len(os.Args) != 2 && len(os.Args) != 3 {
		badUsage()
	}
	chosen, known := workloads[os.Args[1]]
	divisor := 1
	var err error
	if len(os.Args) == 3 {
		divisor, err = strconv.Atoi(os.Args[2])
	}
	if !known || err != nil || divisor < 1 {
		badUsage()
	}
	figure, checksum := chosen.body(scale(divisor))
	fmt.Printf("%s %.6g %s checksum=%d\n", os.Args[1], figure, chosen.unit, checksum)
}
