unsafe extern "C" {
    pub safe fn lookup(table: &[u64; 4], index: u64) -> u64;
    pub safe fn follow(pointer: &&u64) -> u64;
}
