//! Parses the providers' JSON replies, whether they come over the network or from a file.

use jiff::Timestamp;
use serde_json::Value;

use super::forecast::Point;
use crate::domain::intensity::Intensity;

/// WattTime reports pounds for each megawatt-hour.
const GRAMS_IN_A_POUND: f64 = 453.592_37;

/// The known formats: NESO's three, Electricity Maps' and WattTime's. Each has the JSON pointer to the list
/// of points, the key of a point's time, the pointer to its intensity, and the factor that converts the
/// intensity to grams for each kWh.
const FORMATS: [(&str, &str, &str, f64); 5] = [
    ("/data", "from", "/intensity/forecast", 1.0),
    ("/data/data", "from", "/intensity/forecast", 1.0),
    ("/data/0/data", "from", "/intensity/forecast", 1.0),
    ("/forecast", "datetime", "/carbonIntensity", 1.0),
    ("/data", "point_time", "/value", GRAMS_IN_A_POUND / 1000.0),
];

/// The points of the first format that fits. Empty if the reply holds no forecast.
pub fn points(reply: &Value) -> Vec<Point> {
    let read = |&(list, time, figure, factor): &(&str, &str, &str, f64)| {
        let point = |point: &Value| {
            let grams = point.pointer(figure).and_then(Value::as_f64);
            let time: Timestamp = point[time].as_str()?.parse().ok()?;
            Some((time, grams.and_then(|grams| Intensity::checked(grams * factor))))
        };
        let points: Vec<Point> = reply.pointer(list)?.as_array()?.iter().filter_map(point).collect();
        points.iter().any(|point| point.1.is_some()).then_some(points)
    };
    FORMATS.iter().find_map(read).unwrap_or_default()
}

pub fn region(reply: &Value) -> Option<String> {
    let pointers = ["/zone", "/meta/region", "/data/shortname", "/data/0/shortname"];
    pointers.iter().find_map(|pointer| reply.pointer(pointer)?.as_str()).map(str::to_owned)
}
