// Each function has a twin in ../workloads.h: change both together.

package main

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

func spawn(s scale) (float64, int) {
	ran := make([]byte, s.of(1_000_000))
	clear(ran) // Touches the pages before the clock starts, as std::vector does.
	start := time.Now()
	var group sync.WaitGroup
	for i := range ran {
		// group.Go would allocate a second closure for each goroutine.
		group.Add(1)
		go func() {
			ran[i] = 1
			group.Done()
		}()
	}
	group.Wait()
	figure := nsEach(start, len(ran))
	sum := 0
	for _, b := range ran {
		sum += int(b)
	}
	return figure, sum
}

const fanOut = 10

func sumLeaves(parent chan<- int, first, leaves int) {
	if leaves == 1 {
		parent <- first
		return
	}
	children := make(chan int, fanOut)
	share := leaves / fanOut
	for i := range fanOut {
		go sumLeaves(children, first+i*share, share)
	}
	sum := 0
	for range fanOut {
		sum += <-children
	}
	parent <- sum
}

func skynet(s scale) (float64, int) {
	leaves, nodes := 1, 1
	for leaves*fanOut <= s.of(1_000_000) {
		leaves *= fanOut
		nodes += leaves
	}
	start := time.Now()
	root := make(chan int, 1)
	go sumLeaves(root, 0, leaves)
	sum := <-root
	return nsEach(start, nodes), sum
}

func pingpong(s scale) (float64, int) {
	trips := s.of(1_000_000)
	ping, pong := make(chan int), make(chan int)
	start := time.Now()
	go func() {
		for ball := range ping {
			pong <- ball + 1
		}
	}()
	ball := 0
	for range trips {
		ping <- ball
		ball = <-pong
	}
	close(ping)
	return nsEach(start, trips), ball
}

func yield(s scale) (float64, int) {
	const goroutines = 200
	each := s.of(10_000)
	var total atomic.Int64
	start := time.Now()
	var group sync.WaitGroup
	for range goroutines {
		group.Go(func() {
			yields := 0
			for ; yields < each; yields++ {
				runtime.Gosched()
			}
			total.Add(int64(yields))
		})
	}
	group.Wait()
	return nsEach(start, goroutines*each), int(total.Load())
}

func mpmc(s scale) (float64, int) {
	const pairs = 4
	each := s.of(1_000_000)
	items := make(chan int, 128)
	var total atomic.Int64
	start := time.Now()
	var producers, consumers sync.WaitGroup
	for pair := range pairs {
		producers.Go(func() {
			for i := range each {
				items <- pair*each + i
			}
		})
		consumers.Go(func() {
			sum := 0
			for item := range items {
				sum += item
			}
			total.Add(int64(sum))
		})
	}
	producers.Wait()
	close(items)
	consumers.Wait()
	return nsEach(start, pairs*each), int(total.Load())
}

func selectFour(s scale) (float64, int) {
	each := s.of(400_000)
	var sources [4]chan int
	for i := range sources {
		sources[i] = make(chan int, 16)
	}
	start := time.Now()
	count := 0
	for _, source := range sources {
		first := count
		go func() {
			for i := range each {
				source <- first + i
			}
		}()
		count += each
	}
	sum := 0
	for range count {
		select {
		case item := <-sources[0]:
			sum += item
		case item := <-sources[1]:
			sum += item
		case item := <-sources[2]:
			sum += item
		case item := <-sources[3]:
			sum += item
		}
	}
	return nsEach(start, count), sum
}

func sieve(s scale) (float64, int) {
	limit := max(s.of(20_000), 3)
	start := time.Now()
	candidates := make(chan int)
	go func(out chan<- int) {
		for n := 2; n < limit; n++ {
			out <- n
		}
		close(out)
	}(candidates)
	sum := 0
	for prime, open := <-candidates; open; prime, open = <-candidates {
		sum += prime
		out := make(chan int)
		go func(in <-chan int, prime int) {
			for n := range in {
				if n%prime != 0 {
					out <- n
				}
			}
			close(out)
		}(candidates, prime)
		candidates = out
	}
	return nsEach(start, limit-2), sum
}

func mutex(s scale) (float64, int) {
	const goroutines = 100
	each := s.of(100_000)
	var lock sync.Mutex
	count := 0
	start := time.Now()
	var group sync.WaitGroup
	for range goroutines {
		group.Go(func() {
			for range each {
				lock.Lock()
				count++
				lock.Unlock()
			}
		})
	}
	group.Wait()
	return nsEach(start, goroutines*each), count
}

func timers(s scale) (float64, int) {
	const each = 50
	goroutines := s.of(20_000)
	var total atomic.Int64
	start := time.Now()
	var group sync.WaitGroup
	for range goroutines {
		group.Go(func() {
			sleeps := 0
			for ; sleeps < each; sleeps++ {
				time.Sleep(time.Millisecond)
			}
			total.Add(int64(sleeps))
		})
	}
	group.Wait()
	return nsEach(start, goroutines*each), int(total.Load())
}

func blocked(s scale) (float64, int) {
	var woken atomic.Int64
	start := time.Now()
	var group sync.WaitGroup
	for range s.of(200) {
		group.Go(func() {
			sleepThread(50 * time.Millisecond)
			woken.Add(1)
		})
	}
	group.Wait()
	return msSince(start), int(woken.Load())
}

func declared(s scale) (float64, int) {
	const goroutines = 32
	each := s.of(1000)
	var total atomic.Int64
	start := time.Now()
	var group sync.WaitGroup
	for range goroutines {
		group.Go(func() {
			turns := 0
			for ; turns < each; turns++ {
				sleepThread(200 * time.Microsecond)
				work(3)
			}
			total.Add(int64(turns))
		})
	}
	group.Wait()
	return nsEach(start, goroutines*each) / 1000, int(total.Load())
}

func hogs(s scale) (float64, int) {
	var stop atomic.Bool
	var started atomic.Int64
	loops := 2 * runtime.GOMAXPROCS(0)
	var group sync.WaitGroup
	for range loops {
		group.Go(func() {
			started.Add(1)
			for !stop.Load() {
			}
		})
	}
	for int(started.Load()) < loops {
		time.Sleep(time.Millisecond)
	}

	late := make([]float64, s.of(40))
	for i := range late {
		start := time.Now()
		time.Sleep(time.Millisecond)
		late[i] = msSince(start) - 1
	}
	stop.Store(true)
	group.Wait()
	slices.Sort(late)
	return late[(len(late)*95-1)/100], int(started.Load()) * len(late)
}

func parked(s scale) (float64, int) {
	count := s.of(1_000_000)
	gate := make(chan int)
	var released atomic.Int64
	var arriving, group sync.WaitGroup
	arriving.Add(count)
	group.Add(count)
	wait := func() {
		arriving.Done()
		if _, open := <-gate; !open {
			released.Add(1)
		}
		group.Done()
	}
	before := memoryInUse()
	for range count {
		go wait()
	}
	arriving.Wait()
	used := memoryInUse() - before
	close(gate)
	group.Wait()
	return float64(used) / float64(count), int(released.Load())
}
