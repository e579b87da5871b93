module weft/bench/kv

go 1.26
