//! The things that a test can do which are known to make tests flaky.

use std::ops::{BitOr, BitOrAssign};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Sleep,
    Threads,
    Timeout,
    Socket,
    Clock,
    Random,
    Collector,
    Process,
    Files,
    HashOrder,
    GlobalState,
}

impl Sign {
    const ALL: [Self; 11] = [
        Self::Sleep,
        Self::Threads,
        Self::Timeout,
        Self::Socket,
        Self::Clock,
        Self::Random,
        Self::Collector,
        Self::Process,
        Self::Files,
        Self::HashOrder,
        Self::GlobalState,
    ];

    /// The sign that a name of Java or Kotlin gives. Names match whole: `sleepy` and `timeoutSetting` say nothing.
    pub fn of(name: &str) -> Option<Self> {
        Some(match name {
            "sleep" | "sleepUninterruptibly" | "sleepQuietly" | "parkNanos" | "delay" => Self::Sleep,
            "Thread"
            | "ExecutorService"
            | "Executors"
            | "ScheduledExecutorService"
            | "ThreadPoolExecutor"
            | "ForkJoinPool"
            | "CountDownLatch"
            | "CyclicBarrier"
            | "Semaphore"
            | "Phaser"
            | "Timer"
            | "runAsync"
            | "supplyAsync"
            | "parallelStream"
            | "Dispatchers"
            | "GlobalScope" => Self::Threads,
            "timeout"
            | "Timeout"
            | "timeOut"
            | "assertTimeout"
            | "assertTimeoutPreemptively"
            | "withTimeout"
            | "withTimeoutOrNull"
            | "await"
            | "Awaitility"
            | "awaitTermination"
            | "TimeoutException" => Self::Timeout,
            "Socket"
            | "ServerSocket"
            | "SocketChannel"
            | "ServerSocketChannel"
            | "DatagramSocket"
            | "SSLSocket"
            | "HttpURLConnection"
            | "URLConnection"
            | "openConnection"
            | "HttpClient"
            | "HttpServer"
            | "OkHttpClient"
            | "MockWebServer"
            | "WireMockServer"
            | "WireMockRule"
            | "WireMockTest"
            | "TestRestTemplate"
            | "LocalServerPort"
            | "getLocalPort"
            | "getLocalHost"
            | "Testcontainers" => Self::Socket,
            "currentTimeMillis" | "nanoTime" | "now" | "Stopwatch" | "StopWatch" | "systemUTC"
            | "systemDefaultZone" | "measureTimeMillis" => Self::Clock,
            "Random" | "SecureRandom" | "ThreadLocalRandom" | "random" | "RandomUtils"
            | "RandomStringUtils" | "shuffle" | "shuffled" => Self::Random,
            "gc" | "runFinalization" | "freeMemory" => Self::Collector,
            "ProcessBuilder" | "Process" => Self::Process,
            "File" | "Files" | "FileInputStream" | "FileOutputStream" | "FileWriter" | "FileReader"
            | "RandomAccessFile" | "TemporaryFolder" | "TempDir" | "createTempFile" => Self::Files,
            "HashMap" | "HashSet" | "keySet" | "entrySet" | "getDeclaredFields" | "getDeclaredMethods" => {
                Self::HashOrder
            }
            "setProperty" | "clearProperty" | "setDefault" | "setOut" | "setErr" => Self::GlobalState,
            _ => return None,
        })
    }

    /// Whether it is reason enough to expect another result from the very same run. Most tests that
    /// touch a file or a hash map are as steady as any.
    fn is_strong(self) -> bool {
        !matches!(self, Self::Process | Self::Files | Self::HashOrder | Self::GlobalState)
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Sleep => "sleeps",
            Self::Threads => "uses threads",
            Self::Timeout => "has a time limit",
            Self::Socket => "opens a socket",
            Self::Clock => "reads the clock",
            Self::Random => "draws random numbers",
            Self::Collector => "depends on the garbage collector",
            Self::Process => "starts a process",
            Self::Files => "uses files",
            Self::HashOrder => "may depend on hash order",
            Self::GlobalState => "changes global state",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Signs(u16);

impl Signs {
    pub fn has(self, sign: Sign) -> bool {
        self.0 & Self::from(sign).0 != 0
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    pub fn strong(self) -> Self {
        self.iter().filter(|sign| sign.is_strong()).collect()
    }

    /// The strong ones come first.
    pub fn iter(self) -> impl Iterator<Item = Sign> {
        Sign::ALL.into_iter().filter(move |&sign| self.has(sign))
    }
}

impl From<Sign> for Signs {
    fn from(sign: Sign) -> Self {
        Self(1 << sign as u16)
    }
}

impl FromIterator<Sign> for Signs {
    fn from_iter<I: IntoIterator<Item = Sign>>(signs: I) -> Self {
        signs.into_iter().map(Self::from).fold(Self::default(), BitOr::bitor)
    }
}

impl BitOr for Signs {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Signs {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
