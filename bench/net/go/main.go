// The keep-alive responder in Go, step for step as ../weft_responder.cc. It prints its address.
package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"strconv"
	"time"
)

var response = []byte("HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, world!")

type requestCounter struct{ lineIsBlank bool }

// feed returns the number of requests that end in bytes.
func (c *requestCounter) feed(bytes []byte) (requests int) {
	for _, b := range bytes {
		if b == '\n' {
			if c.lineIsBlank {
				requests++
			}
			c.lineIsBlank = true
		} else if b != '\r' {
			c.lineIsBlank = false
		}
	}
	return requests
}

func serve(conn net.Conn, delay time.Duration) {
	defer conn.Close()
	buffer := make([]byte, 1024)
	var counter requestCounter
	for {
		count, err := conn.Read(buffer)
		if err != nil {
			return
		}
		for range counter.feed(buffer[:count]) {
			if delay != 0 {
				time.Sleep(delay)
			}
			if _, err := conn.Write(response); err != nil {
				return
			}
		}
	}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatalf("usage: %s DELAY_MS", os.Args[0])
	}
	delay, err := strconv.ParseUint(os.Args[1], 10, 32)
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr())
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go serve(conn, time.Duration(delay)*time.Millisecond)
	}
}
