//! Measures the CPU energy that this process and its descendants use, span by span.
//!
//! Open a [`Meter`], hand it to a [`Recorder`], and begin and end a span around each piece of work. Each span
//! comes back as a [`Usage`]. A figure that the meter did not deliver is `None`, never zero.
//!
//! ```
//! use meters::{Meter, Options, Recorder};
//!
//! let (meter, _passed_over) = Meter::best(&Options::default());
//! let kind = meter.kind();
//! let recorder = Recorder::start(meter);
//!
//! let mut child = std::process::Command::new("true").spawn()?;
//! let span = recorder.begin(Some(child.id()));
//! child.wait()?;
//! recorder.end(span);
//!
//! for (_, usage) in recorder.finish().spans {
//!     match usage.joules {
//!         Some(joules) => println!("{:.3} J ({kind})", joules.0),
//!         None => println!("unknown"),
//!     }
//! }
//! # Ok::<(), std::io::Error>(())
//! ```

// How the crate fits together:
//
// - The meters (`powercap`, `perf`, `powermetrics`, `rusage`, `model`) say how much energy was used, and
//   when. `counter` has what the two RAPL meters share. RAPL's counter wraps around: see `powercap`.
// - `os`, `cpu_tracker`, `background_load` and `waiting` say who used the CPU meanwhile, and who had to wait.
// - `recorder` feeds both to `attribution`, which divides the energy among spans and does no I/O.

mod attribution;
mod background_load;
mod counter;
mod cpu_tracker;
mod meter;
mod model;
mod options;
mod os;
#[cfg(target_os = "linux")]
mod perf;
mod powercap;
mod powermetrics;
mod recorder;
mod rusage;
mod source;
mod sudo;
mod units;
mod usage;
mod waiting;

pub use meter::{Kind, Meter};
pub use model::{Calibration, Model};
pub use options::Options;
pub use powermetrics::powermetrics_recording;
pub use recorder::Recorder;
pub use source::Unavailable;
pub use sudo::ask_for_password;
pub use units::{Joules, Watts};
pub use usage::{Recording, Span, Usage};
