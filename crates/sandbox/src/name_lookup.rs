//! A static glibc would load the host's own modules to look up a name, and those of another version can crash it.

/// Keeps lookups to what is built in: files and DNS. Call it before any thread starts. It does nothing in other builds.
pub fn use_built_in_name_lookup() {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    #[allow(unsafe_code)]
    // SAFETY: the declaration is glibc's, and both arguments are strings that end in a zero.
    unsafe {
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const libc::c_char, services: *const libc::c_char) -> libc::c_int;
        }
        for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files"), (c"services", c"files")] {
            __nss_configure_lookup(database.as_ptr(), services.as_ptr());
        }
    }
}
