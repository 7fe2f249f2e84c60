// latency URL COUNT: prints the seconds of each fetch, on a new connection.
use std::io::{Read, Write};
use std::{env, net::TcpStream, time::Instant};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = env::args().collect();
    let host = arguments[1].split('/').nth(2).ok_or("no host")?;
    let server = match env::var("PROXY_PORT") {
        Ok(port) => format!("127.0.0.1:{port}"),
        Err(_) => format!("{host}:80"),
    };
    let credentials = env::var("PROXY_AUTH").unwrap_or_default();
    let request = format!("GET {} HTTP/1.0\r\nProxy-Authorization: {credentials}\r\n\r\n", arguments[1]);
    for _ in 0..arguments[2].parse()? {
        let start = Instant::now();
        let mut connection = TcpStream::connect(&server)?;
        connection.write_all(request.as_bytes())?;
        let mut reply = String::new();
        connection.read_to_string(&mut reply)?;
        assert!(reply.ends_with("ok\n"));
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
