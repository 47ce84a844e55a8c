//! S3's credentials, from where AWS's own tools keep them.

use std::fs;

use configparser::ini::Ini;
use rusty_s3::Credentials;

/// From the text of the file that the directive names, or else the variables, or else the file that they name.
pub fn find(
    file: Option<String>,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Option<Credentials>, String> {
    if let Some(credentials) = read(|name| variable(&name.to_uppercase())).filter(|_| file.is_none()) {
        return Ok(Some(credentials));
    }
    let named =
        |path: String| fs::read_to_string(&path).map_err(|error| format!("cannot read \"{path}\": {error}"));
    let usual = || fs::read_to_string(variable("HOME")? + "/.aws/credentials").ok();
    let file = file.map(Ok).or_else(|| variable("AWS_SHARED_CREDENTIALS_FILE").map(named)).transpose()?;
    let Some(text) = file.or_else(usual) else { return Ok(None) };

    let (mut ini, profile) = (Ini::new(), variable("AWS_PROFILE").unwrap_or("default".into()));
    // The parser's own message may quote a line.
    ini.read(text.trim_start_matches('\u{feff}').into())
        .map_err(|_| "the credentials are not an AWS credentials file")?;
    // A file of variables, for a shell or for systemd, is as good.
    let value = |name: &str| ini.get(&profile, name).or_else(|| ini.get(&profile, &format!("export {name}")));
    let found = read(|name| Some(value(name)?.trim_matches(['"', '\'']).into()));
    found.map(Some).ok_or(format!("the credentials have no key and secret for the profile \"{profile}\""))
}

fn read(value: impl Fn(&str) -> Option<String>) -> Option<Credentials> {
    let (key, secret) = (value("aws_access_key_id")?, value("aws_secret_access_key")?);
    Some(match value("aws_session_token") {
        Some(token) => Credentials::new_with_token(key, secret, token),
        None => Credentials::new(key, secret),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(file: Option<&str>, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let variable = |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into());
        let text = |it: Credentials| format!("{} {} {}", it.key(), it.secret(), it.token().unwrap_or("-"));
        find(file.map(Into::into), &variable).map(|found| found.map(text))
    }

    #[test]
    fn files_as_people_save_them() {
        for file in [
            "[default]\naws_access_key_id = K\naws_secret_access_key = a/b+c=\n",
            "\u{feff}# mine\r\n[other]\r\naws_access_key_id=X\r\n\r\n[default]\r\naws_access_key_id=K \r\naws_secret_access_key=a/b+c=",
            "AWS_ACCESS_KEY_ID=K\nAWS_SECRET_ACCESS_KEY=\"a/b+c=\"\n",
            "export AWS_ACCESS_KEY_ID=K\nexport AWS_SECRET_ACCESS_KEY='a/b+c='\n",
        ] {
            assert_eq!(found(Some(file), &[]), Ok(Some("K a/b+c= -".into())), "{file}");
        }
    }

    #[test]
    fn the_directives_file_outranks_the_variables() {
        let variables = [
            ("AWS_ACCESS_KEY_ID", "V"),
            ("AWS_SECRET_ACCESS_KEY", "S"),
            ("AWS_SESSION_TOKEN", "T"),
            ("AWS_PROFILE", "shop"),
        ];
        assert_eq!(found(None, &variables), Ok(Some("V S T".into())));
        assert_eq!(
            found(Some("[shop]\naws_access_key_id=K\naws_secret_access_key=F"), &variables),
            Ok(Some("K F -".into()))
        );
        assert!(found(Some("K secret"), &variables).is_err_and(|message| !message.contains("K secret")));
        assert_eq!(found(None, &[]), Ok(None));
    }
}
