//! The providers' replies, whether they come over the network or from a file.

use jiff::Timestamp;
use serde_json::Value;

use super::outlook::Point;
use crate::domain::intensity::Intensity;

/// WattTime gives pounds for a megawatt-hour.
const GRAMS_IN_A_POUND: f64 = 453.592_37;

/// Each provider's list of points, a point's time and figure, and the factor to grams for a kWh.
const SHAPES: [(&str, &str, &str, f64); 5] = [
    ("/data", "from", "/intensity/forecast", 1.0),
    ("/data/data", "from", "/intensity/forecast", 1.0),
    ("/data/0/data", "from", "/intensity/forecast", 1.0),
    ("/forecast", "datetime", "/carbonIntensity", 1.0),
    ("/data", "point_time", "/value", GRAMS_IN_A_POUND / 1000.0),
];

/// Empty if it holds no forecast.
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
    SHAPES.iter().find_map(read).unwrap_or_default()
}

pub fn region(reply: &Value) -> Option<String> {
    let places = ["/zone", "/meta/region", "/data/shortname", "/data/0/shortname"];
    places.iter().find_map(|place| reply.pointer(place)?.as_str()).map(str::to_owned)
}
