//! Risks: the things that a test can do which are known to cause flakiness, such as sleeping or opening a socket.

use std::ops::{BitOr, BitOrAssign};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Risk {
    Sleep,
    Threads,
    Timeout,
    Socket,
    Clock,
    Random,
    GarbageCollector,
    Process,
    Files,
    HashOrder,
    GlobalState,
}

impl Risk {
    const ALL: [Self; 11] = [
        Self::Sleep,
        Self::Threads,
        Self::Timeout,
        Self::Socket,
        Self::Clock,
        Self::Random,
        Self::GarbageCollector,
        Self::Process,
        Self::Files,
        Self::HashOrder,
        Self::GlobalState,
    ];

    /// The risk that a Java or Kotlin identifier indicates. Only whole names match, so `sleepy` and
    /// `timeoutSetting` indicate none.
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
            "gc" | "runFinalization" | "freeMemory" => Self::GarbageCollector,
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

    /// Whether this risk alone is a reason to expect that a rerun may end differently. The weak risks are not: most
    /// tests that use a file or a hash map are as stable as any other.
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
            Self::GarbageCollector => "depends on the garbage collector",
            Self::Process => "starts a process",
            Self::Files => "uses files",
            Self::HashOrder => "may depend on hash order",
            Self::GlobalState => "changes global state",
        }
    }
}

/// A set of risks, with a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Risks(u16);

impl Risks {
    pub fn has(self, risk: Risk) -> bool {
        self.0 & Self::from(risk).0 != 0
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    pub fn strong(self) -> Self {
        self.iter().filter(|risk| risk.is_strong()).collect()
    }

    /// Yields the strong risks first.
    pub fn iter(self) -> impl Iterator<Item = Risk> {
        Risk::ALL.into_iter().filter(move |&risk| self.has(risk))
    }
}

impl From<Risk> for Risks {
    fn from(risk: Risk) -> Self {
        Self(1 << risk as u16)
    }
}

impl FromIterator<Risk> for Risks {
    fn from_iter<I: IntoIterator<Item = Risk>>(risks: I) -> Self {
        risks.into_iter().map(Self::from).fold(Self::default(), BitOr::bitor)
    }
}

impl BitOr for Risks {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Risks {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// How many of a project's tests may be suspects without having flipped: a tenth, but at least five. A risk factor
/// that more tests have, as through a helper that reads the clock, says little of any one of them.
pub fn max_suspects(tests: usize) -> usize {
    (tests / 10).max(5)
}
