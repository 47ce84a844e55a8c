//! Kernels, blur, sharpen and median.

use image::{GrayImage, Luma, Rgba, RgbaImage};

use crate::support::*;

/// What becomes of one row of greys.
fn row(levels: &[u8], query: &str) -> Vec<u8> {
    let image = GrayImage::from_fn(levels.len() as u32, 1, |x, _| Luma([levels[x as usize]]));
    pixels(&png(image), &format!("fmt=png&{query}")).pixels().map(|pixel| pixel[0]).collect()
}

#[test]
fn each_kernel_has_its_own_weights() {
    // Doubled, a spike of 100 shows the kernel at 1/4, 3/4, 5/4 and 7/4.
    let mut spike = [100; 15];
    spike[7] = 200;
    for (kernel, wanted) in [
        ("nearest", [200, 100, 100, 100]),
        ("linear", [175, 125, 100, 100]),
        ("cubic", [187, 123, 93, 98]),
        ("mitchell", [178, 126, 98, 99]),
        ("lanczos2", [187, 123, 92, 98]),
        ("lanczos3", [189, 127, 87, 93]),
        ("mks2013", [195, 125, 88, 93]),
        ("mks2021", [190, 123, 89, 96]),
    ] {
        assert_eq!(
            row(&spike, &format!("w=30&h=1&fit=fill&enlarge&kernel={kernel}"))[15..19],
            wanted,
            "{kernel}"
        );
    }
    assert_eq!(row(&[1, 2, 3, 4, 5, 6], "w=2&kernel=nearest"), [2, 5]);
}

#[test]
fn blur_spreads_a_spike_by_the_bell() {
    // The weights are 0.607, 1 and 0.607, over 2.213.
    assert_eq!(row(&[0, 0, 200, 0, 0], "blur=1"), [0, 55, 90, 55, 0]);
}

#[test]
fn a_wide_blur_is_as_near_the_bell_as_a_narrow_one() {
    let edge: Vec<u8> = (0..900).map(|x| if x < 450 { 20 } else { 220 }).collect();
    for sigma in [3.0_f64, 5.0, 12.0, 60.0, 1000.0] {
        let reach = (1.794 * sigma) as i32;
        let weight = |away: i32| (-0.5 * (f64::from(away) / sigma).powi(2)).exp();
        let total: f64 = (-reach..=reach).map(weight).sum();
        for (got, x) in row(&edge, &format!("blur={sigma}")).into_iter().zip(0..) {
            let wanted = 20.0 + 200.0 * ((450 - x).max(-reach)..=reach).map(weight).sum::<f64>() / total;
            assert!((f64::from(got) - wanted).abs() < 3.0, "sigma {sigma} at {x}: {got}, not {wanted}");
        }
    }
}

#[test]
fn sharpen_raises_the_contrast_of_an_edge() {
    // Beside the edge, the mean of three is 16 away, and the bell's 15.
    let edge = [100, 100, 100, 100, 148, 148, 148, 148];
    assert_eq!(row(&edge, "sharpen"), [100, 100, 100, 94, 154, 148, 148, 148]);
    assert_eq!(row(&edge, "sharpen=1"), [100, 100, 97, 77, 171, 151, 148, 148]);
}

#[test]
fn median_removes_specks_and_keeps_edges() {
    assert_eq!(row(&[10, 10, 255, 10, 10, 90, 90, 0, 90], "median=3"), [10, 10, 10, 10, 10, 90, 90, 90, 90]);
}

#[test]
fn invisible_pixels_never_show() {
    let square = png(RgbaImage::from_fn(90, 90, |x, y| {
        Rgba(if (25..65).contains(&x) && (25..65).contains(&y) { [200, 0, 90, 255] } else { [0, 255, 0, 0] })
    }));
    for query in ["blur=2", "blur=9", "median=5", "median=12", "sharpen=3", "rotate=20", "gamma=2.2&w=31"] {
        let result = pixels(&square, &format!("fmt=png&{query}"));
        assert!(result.pixels().any(|pixel| pixel[3] == 255) && result[(0, 0)][3] == 0, "{query}");
        for pixel in result.pixels().filter(|pixel| pixel[3] > 8) {
            assert_near(pixel, [200, 0, 90, pixel[3]], 2, query);
        }
    }
}

#[test]
fn halved_chroma_is_filtered_by_as_much_as_full() {
    let image = RgbaImage::from_fn(96, 16, |x, _| {
        Rgba(if x < 48 { [200, 60, 60, 255] } else { [60, 100, 200, 255] })
    });
    for query in ["blur=6", "blur=6&negate", "blur=6&median=9&sharpen"] {
        let wanted = pixels(&png(image.clone()), &format!("fmt=png&{query}"));
        assert_alike(&pixels(&jpeg(&image, |_| ()), &format!("fmt=jpeg&q=89&{query}")), &wanted, 8, query);
    }
}
