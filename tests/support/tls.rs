//! An HTTPS server on loopback, whose certificate is `work/certificate`.

use super::*;

impl Home {
    /// Returns the server and its address.
    pub fn tls_server(&self, flags: &[&str]) -> (Running, String) {
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=localhost \
                       -keyout key -out certificate -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        self.program("openssl").args(request.split_whitespace()).finish().success();
        let serve = "s_server -accept 127.0.0.1:0 -key key -cert certificate".split(' ');
        let mut server = self.program("openssl").args(serve).args(flags).stdin(Stdio::piped()).start();
        let address =
            std::iter::repeat_with(|| server.line()).find_map(|line| line.strip_prefix("ACCEPT ").map(String::from));
        (server, address.unwrap())
    }
}
