// The twin of ../../prompt/prompt.cc. Go has no plain thread that runs without a P, so there is no
// floor, no wake and no go from outside, and a client is a process of its own.

package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	pause     = time.Millisecond
	headStart = 20 * time.Millisecond
	warmUp    = 100 * time.Millisecond
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// timeRounds is the twin of time_rounds in ../../prompt/delays.h.
func timeRounds(start time.Time, length time.Duration, round func() time.Duration) float64 {
	var delays []time.Duration
	var total, reached time.Duration
	for since := -length; since < length; {
		delay := round()
		if since = time.Since(start); since >= 0 {
			delays = append(delays, delay)
			total += delay + pause
		}
	}
	slices.Sort(delays)
	for _, delay := range delays {
		if reached += delay + pause; reached*100 >= total*95 {
			return float64(delay) / float64(time.Millisecond)
		}
	}
	return 0
}

func exchangeAByte(conn net.Conn) {
	buffer := []byte{'x'}
	must(conn.Write(buffer))
	must(conn.Read(buffer))
}

// client runs in the child process, and prints its figure.
func client(address, probe string, length time.Duration) {
	start := time.Unix(0, must(strconv.ParseInt(os.Getenv("WINDOW_START"), 10, 64)))
	kept := must(net.Dial("tcp", address))
	fmt.Print(timeRounds(start, length, func() time.Duration {
		sleepThread(pause)
		began := time.Now()
		if probe == "socket" {
			exchangeAByte(kept)
		} else {
			conn := must(net.Dial("tcp", address))
			exchangeAByte(conn)
			conn.Close()
		}
		return time.Since(began)
	}))
}

func serveClient(probe string, start time.Time, milliseconds string) float64 {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() {
		for {
			conn := must(listener.Accept())
			go func() {
				defer conn.Close()
				buffer := make([]byte, 1)
				for {
					if _, err := io.ReadFull(conn, buffer); err != nil {
						return
					}
					conn.Write(buffer)
				}
			}()
		}
	}()
	child := exec.Command(must(os.Executable()), "client="+listener.Addr().String(), probe, milliseconds)
	child.Env = append(os.Environ(), fmt.Sprint("WINDOW_START=", start.UnixNano()))
	child.Stderr = os.Stderr
	return must(strconv.ParseFloat(string(must(child.Output())), 64))
}

func promptMain(loadName, probe, milliseconds string) {
	length := time.Duration(must(strconv.Atoi(milliseconds))) * time.Millisecond
	if address, found := strings.CutPrefix(loadName, "client="); found {
		client(address, probe, length)
		return
	}
	load, known := loads[loadName]
	if !known || !slices.Contains([]string{"timer", "socket", "connection"}, probe) {
		log.Fatal("arguments: LOAD timer|socket|connection MILLISECONDS")
	}

	start := time.Now().Add(headStart + warmUp)
	delay := make(chan float64)
	go func() {
		if probe != "timer" {
			delay <- serveClient(probe, start, milliseconds)
			return
		}
		delay <- timeRounds(start, length, func() time.Duration {
			began := time.Now()
			time.Sleep(pause)
			return time.Since(began) - pause
		})
	}()

	var state loadState
	time.Sleep(headStart)
	go load(&state)
	time.Sleep(time.Until(start.Add(length)))
	state.stop.Store(true)
	fmt.Printf("{\"delay\": %g}\n", <-delay)
}
