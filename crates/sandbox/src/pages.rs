//! Unmapping the parts of this program's file that start-up brought in.
//!
//! Linux maps a program in pieces of hundreds of kilobytes, so a few calls spread over it make most of it count as the
//! process's memory. Unmapped, the pages stay in the file cache, where the system may reclaim them. Those that are used
//! again come back by themselves, a strip at a time.

#[cfg(target_os = "linux")]
const STRIP_BYTES: usize = 64 << 10;

/// Does nothing on other systems. It also removes a debugger's breakpoints.
pub fn unmap_program_pages() {
    #[cfg(target_os = "linux")]
    #[allow(unsafe_code)]
    // SAFETY: the callback has the signature that `dl_iterate_phdr` expects, and does not use the data pointer.
    unsafe {
        libc::dl_iterate_phdr(Some(unmap_read_only_segments), std::ptr::null_mut());
    }
}

/// Is called for the program itself first, and ends the iteration there.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
unsafe extern "C" fn unmap_read_only_segments(info: *mut libc::dl_phdr_info, _: usize, _: *mut libc::c_void) -> i32 {
    // SAFETY: the loader passes a valid description, with `dlpi_phnum` headers at `dlpi_phdr`.
    let (base, headers) = unsafe {
        ((*info).dlpi_addr as usize, std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into()))
    };
    // SAFETY: `sysconf` has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    for header in headers.iter().filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0) {
        let start = base + header.p_vaddr as usize;
        // Whole pages only, since a writable segment may share one at either end.
        let (first, end) = (start.next_multiple_of(page), (start + header.p_filesz as usize) / page * page);
        // A fault brings in no more than one mapping, and neighbours with different flags stay separate mappings.
        for strip in (first.next_multiple_of(STRIP_BYTES)..end).step_by(2 * STRIP_BYTES) {
            // SAFETY: this advice changes no memory. A dump leaves out a file's unchanged pages in any case.
            unsafe { libc::madvise(strip as *mut libc::c_void, STRIP_BYTES.min(end - strip), libc::MADV_DONTDUMP) };
        }
        if first < end {
            // SAFETY: nothing has written to a segment that was never writable, so it reads the same from the file.
            unsafe { libc::madvise(first as *mut libc::c_void, end - first, libc::MADV_DONTNEED) };
        }
    }
    1
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    static TABLE: [u8; 4 << 20] = [7; 4 << 20];

    fn mapped_kilobytes() -> u64 {
        let summary = std::fs::read_to_string("/proc/self/smaps_rollup").unwrap();
        summary.split_once("Rss:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    }

    #[test]
    fn the_pages_leave_and_come_back_unchanged() {
        let is_whole = || std::hint::black_box(&TABLE).iter().step_by(4096).all(|&byte| byte == 7);
        assert!(is_whole());
        let before = mapped_kilobytes();
        super::unmap_program_pages();
        assert!(mapped_kilobytes() < before);
        assert!(is_whole());
    }
}
