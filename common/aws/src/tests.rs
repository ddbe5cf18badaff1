use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread::JoinHandle;

use object_store::aws::AwsCredentialProvider;
use serde_json::{Value, json};
use slipher_error::SqlState;

use crate::account::fixed;
use crate::identity::{Identity, keys};
use crate::sts::AssumedRole;
use crate::{Authorization, Client, Service};

/// A service on loopback that gives these answers in turn, and returns the requests.
fn serve(answers: Vec<(u16, &'static str)>) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let answer = move |(status, body): (u16, &str)| {
        let (mut socket, mut request) = (BufReader::new(listener.accept().unwrap().0), String::new());
        while socket.read_line(&mut request).unwrap() > 2 {}
        let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
        socket.by_ref().take(length).read_to_string(&mut request).unwrap();
        let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}", body.len());
        write!(socket.get_mut(), "{head}\r\n\r\n{body}").unwrap();
        request
    };
    (endpoint, std::thread::spawn(move || answers.into_iter().map(answer).collect()))
}

fn own_keys() -> AwsCredentialProvider {
    fixed(&keys("own", "secret", None).unwrap())
}

#[tokio::test]
async fn throttling_and_outages_are_retried_and_refusals_name_their_cause() {
    let (endpoint, requests) = serve(vec![
        (400, r#"{"__type": "com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"}"#),
        (503, ""),
        (200, r#"{"Count": 3}"#),
        (400, r#"{"__type": "x#ResourceNotFoundException", "message": "no table t"}"#),
        (400, r#"{"__type": "InvalidSignatureException", "message": "x-amz-security-token:hunter2"}"#),
    ]);
    let client = Client::new(Service::DYNAMODB, &endpoint, "eu-west-1", own_keys()).unwrap();
    let scan = async || client.call::<Value>("Scan", &json!({})).await;
    assert_eq!(scan().await.unwrap(), json!({"Count": 3}));
    let missing = scan().await.unwrap_err().error;
    assert_eq!(format!("{missing:?}"), "42704: DynamoDB answered Scan with ResourceNotFoundException: no table t");
    let refused = scan().await.unwrap_err().error;
    assert!(refused.state() == SqlState::INSUFFICIENT_PRIVILEGE && !refused.message().contains("hunter2"));
    let first = &requests.join().unwrap()[0];
    assert!(first.contains("DynamoDB_20120810.Scan") && first.contains("/eu-west-1/dynamodb/aws4_request"));
}

#[tokio::test]
async fn a_role_is_assumed_once_and_signs_the_calls() {
    let (endpoint, requests) = serve(vec![
        (403, "<ErrorResponse><Error><Code>AccessDenied</Code><Message>not trusted</Message></Error></ErrorResponse>"),
        (
            200,
            "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>lent</AccessKeyId>\
             <SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken></Credentials></AssumeRoleResult>\
             </AssumeRoleResponse>",
        ),
        (200, "{}"),
        (200, "{}"),
    ]);
    let sts = Client::new(Service::STS, &endpoint, "r", own_keys()).unwrap();
    let client = Client::new(Service::GLUE, &endpoint, "r", Arc::new(AssumedRole::new(sts, "arn:a/b"))).unwrap();
    let call = async || client.call::<Value>("GetDatabases", &json!({})).await;
    let refused = format!("{:?}", call().await.unwrap_err().error);
    assert!(refused.starts_with("42501: could not assume the role") && refused.contains("not trusted"), "{refused}");
    call().await.unwrap();
    call().await.unwrap();
    let requests = requests.join().unwrap();
    assert!(requests[1].contains("Credential=own/") && requests[1].contains("RoleArn=arn%3Aa%2Fb"));
    assert!(requests[3].contains("Credential=lent/") && requests[3].contains("x-amz-security-token: t"));
}

#[test]
fn credentials_hold_roles_or_keys_and_errors_repeat_neither() {
    let parse = |text: &str| Identity::of(&Authorization::Credentials(text.to_owned().into()));
    assert!(matches!(parse("aws_iam_role=arn:a,arn:b"), Ok(Identity::Roles(chain)) if chain == ["arn:a", "arn:b"]));
    let keys = parse("AWS_ACCESS_KEY_ID=a; aws_secret_access_key=b/+;token=c==;");
    assert!(matches!(keys, Ok(Identity::Keys(keys)) if keys.secret_key == "b/+" && keys.token == Some("c==".into())));
    for text in ["hunter2", "hunter2=x", "aws_secret_access_key=hunter2", "aws_iam_role=r;token=hunter2"] {
        assert!(!format!("{:?}", parse(text).err().unwrap()).contains("hunter2"));
    }
}
