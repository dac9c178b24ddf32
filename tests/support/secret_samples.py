"""Model-labelled samples of secrets in text, and of what only looks secret.

Each secret is made at run time, so that no scanner takes this file for a leak.
"""

import random
import string
from typing import NamedTuple

ALNUM, HEX = string.ascii_letters + string.digits, "0123456789abcdef"


class Sample(NamedTuple):
    text: str
    secrets: list[str]


# ¤ stands for the secret.
PASSWORD_PLACES = [
    "<password>¤</password>",
    '<db:Password encrypted="false">¤</db:Password>',
    "<password><![CDATA[¤]]></password>",
    '<add key="SmtpPassword" value="¤" />',
    '<property name="hibernate.connection.password">¤</property>',
    "<name>fs.s3a.password</name>\n  <value>¤</value>",
    "<key>Password</key>\n\t<string>¤</string>",
    '<Resource username="app" password="¤" maxIdle="4"/>',
    "db:\n  user: app\n  password: ¤\n  port: 5432",
    "db:\r\n  password: '¤'  # rotated\r\n",
    'smtp_password: "¤"',
    "password: |\n  ¤\n",
    "    12\t  password: ¤\n    13\t  port: 1",
    "-  password: old\n+  password: ¤\n",
    "config/db.yml:4:  password: ¤",
    "env:\n- name: DB_PASSWORD\n  value: ¤\n",
    '{"Key": "db_password", "Value": "¤"}',
    '{"DB_PASS": "¤"}',
    "{'pwd': '¤'}",
    "DB_PASS=¤\nDB_PORT=5432",
    "export SMTP_PWD='¤'",
    "PGPASSWORD=¤ psql -h db",
    "JWT_SECRET=¤",
    "ENV ADMIN_PASS ¤\n",
    "[client]\npassword = ¤\n",
    "spring.datasource.password=¤\n",
    'master_password = "¤"',
    "Server=db;Uid=sa;Pwd=¤;Encrypt=yes",
    "Data Source=db;User ID=sa;Password=¤",
    "Driver={SQL Server};UID=sa;PWD={¤};",
    "host=db user=app password=¤ sslmode=require",
    "jdbc:sqlserver://db;user=sa;password=¤;",
    "jdbc:oracle:thin:scott/¤@db:1521/x",
    "app:¤@tcp(db:3306)/shop",
    "postgres://app:¤@db/shop",
    "db:5432:shop:app:¤\n",
    "machine git.example login ann password ¤\n",
    "requirepass ¤\n",
    "mysql -u root -p¤ shop",
    "mysqldump --password=¤ shop",
    "tool --db-password ¤ --verbose",
    '["tool", "--password", "¤"]',
    "sshpass -p '¤' ssh ann@host",
    "docker login -u ann -p ¤ registry.example",
    "echo '¤' | docker login --password-stdin",
    "redis-cli -h db -a ¤ ping",
    "sqlcmd -S db -U sa -P ¤",
    "curl -s \\\n  -u ann:¤ https://api.example",
    "ldapsearch -x -D cn=admin -w ¤",
    "htpasswd -bc users ann ¤\n",
    "echo 'root:¤' | chpasswd",
    "openssl rsa -passin pass:¤ -in a.pem",
    "keytool -list -storepass ¤",
    "kubectl create secret generic db --from-literal=password=¤",
    "CREATE USER app IDENTIFIED BY '¤';",
    "ALTER ROLE app WITH PASSWORD '¤';",
    "define('DB_PASSWORD', '¤');",
    "$config['db_pass'] = '¤';",
    "'password' => '¤',",
    'password: str = "¤"',
    'connect(user="app", passwd="¤")',
    'source.setPassword("¤");',
    'os.getenv("DB_PASSWORD", "¤")',
    "requests.get(url, auth=('ann', '¤'))",
    "The admin password is ¤.",
    "**Password:** `¤`",
    "| password | ¤ |",
    "user,password,role\nann,,admin\nbob,¤,admin\n",
    "&lt;password&gt;¤&lt;/password&gt;",
    "DB_PASSWORD_PROD=¤",
    "ansible_become_pass: ¤",
    'variable "db_password" {\n  default = "¤"\n}',
    'let password: &str = "¤";',
    'DriverManager.getConnection(url, "app", "¤")',
    "smtp.login('ann@mail.example', '¤')",
    "SET PASSWORD FOR app = '¤';",
    "lftp -u ann,¤ ftp.example",
    "net user ann ¤ /add",
    "openssl enc -aes-256-cbc -k ¤",
    "rabbitmqctl add_user ann ¤",
    "twine upload -u ann -p ¤ dist/*",
]
WORD_PLACES = [
    "password: ¤\n",
    "DB_PASS=¤",
    "<password>¤</password>",
    "Uid=sa;Pwd=¤;",
    'password = "¤"',
    "mysql -p¤ shop",
]
TOKEN_PLACES = [
    "//registry.example/:_authToken=¤",
    "AccountName=shop;AccountKey=¤==;EndpointSuffix=x",
    "    client-key-data: ¤",
    "secret_key_base: ¤",
    "[Peer]\nPresharedKey = ¤=",
    "aws configure set aws_secret_access_key ¤",
    "vault login --token ¤",
    "curl -H 'Authorization: Token ¤'",
    "> Cookie: theme=dark; sessionid=¤",
    "git clone https://¤@git.example/a/b",
    "https://hooks.chat.example/services/T024BE7LD/B01ABCDEF/¤",
    "https://chat.example/api/webhooks/123456789012345678/¤¤",
    "https://chat.example/hooks/¤",
    "https://maker.example/trigger/x/with/key/¤",
]
HARMLESS = [
    "password: required",
    "password: ${DB_PASSWORD}",
    "password: '{{ vault_db_password }}'",
    "password: !Ref DbPassword",
    "password: <your password>",
    "password: ********",
    "password: null",
    "Password: must be at least 8 characters",
    "Enter your password: ",
    "Forgot your password? Reset it.",
    "The password is incorrect.",
    "password_min_length: 12",
    "PASSWORD_FILE=/run/secrets/db",
    "DB_PASS=$DB_PASS",
    "DB_PASS=",
    "\nAPI_TOKEN=your_token_here\n",
    "http://localhost:8080/users/ann@mail.example",
    "id,password_hint\n1,pet2020\n",
    "SORT_KEY=customer_number",
    "PARTITION_KEY=tenant_id",
    "primary_key: order_id",
    "PWD=/home/ann/project2",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "image@sha256:" + "9f86d081884c7d65" * 4,
    '"integrity": "sha512-' + "z4PhNX7vuL3xVChQ1m2AB9Yg5AULVxXc" * 2 + '=="',
    "id: 550e8400-e29b-41d4-a716-446655440000",
    "def login(user: str, password: str) -> None:",
    "    password: SecretStr\n",
    "    password: Optional[str] = None",
    "self.password = password\n",
    "password = getpass.getpass()",
    "password = os.environ['DB_PASSWORD']",
    "connect(user=user, password=pw2)",
    "const { password } = req.body;",
    "  password: req.body.password,",
    "if password == confirmation:",
    'fields = ["password", "address2"]',
    "token = tokens[0]",
    "max_tokens: 4096",
    '{"token": "Hello!123", "logprob": -0.1}',
    "--- PASS: TestLogin2 (0.00s)",
    "PASS src/login2.test.js",
    "first_pass: true",
    "bypass=cache2",
    '<input type="password" name="password" placeholder="Password">',
    '<label for="password">Password</label>',
    "<password>${env.DB_PASSWORD}</password>",
    "<password></password>\n9fceb02d0ae598e95dc970b74767f19372d61af8",
    "secretName: db-credentials-v2",
    "secret: tls-cert",
    "id-token: write",
    "credentials: 'same-origin'",
    "private_key: /etc/ssl/server.key",
    "password_encryption = scram-sha-256",
    "  --password PASSWORD  the password to use",
    "Use --password to give one.",
    "mysql -u root -p shop",
    "mkdir -p build/out2",
    "docker run -p 8080:80 -u 1000:1000 mysql",
    "ssh -p 2222 ann@host",
    "git clone ssh://git@git.example/a/b",
    "https://git.example/a/b/hooks/12345678",
    "https://docs.example/webhooks/getting-started-with-events",
    "https://docs.example/document/d/1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74/edit",
    "from app.hooks import use_session_token",
    "r8_model_configuration_file_name",
    "-----BEGIN PUBLIC KEY-----\n" + "MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8A" * 2,
    "It starts with -----BEGIN " + "PRIVATE KEY----- and goes on.",
    "aGVsbG8gd29ybGQsIG5vdGhpbmcgdG8gc2Vl",
]


def planted(seed=0):
    dice = random.Random(seed)

    def some(length, alphabet=ALNUM):
        return "".join(dice.choices(alphabet, k=length))

    def word(length):
        return "".join(dice.choice("bdfglmnrv") + dice.choice("aeiou") for _ in range(length // 2))

    def placed(places, make):
        return [Sample(place.replace("¤", secret := make()), [secret]) for place in places]

    def key(before, after, between="\n"):
        lines = [some(64, ALNUM + "+/") for _ in range(3)] + ["q7" + some(18)]
        return Sample(before + between.join(lines) + after, lines)

    keys = [
        *(prefix + some(40) for prefix in ("r8_", "nvapi-", "lin_api_", "hvs.", "dp.st.", "dckr_pat_", "pypi-AgE")),
        *(prefix + some(40) for prefix in ("sb_secret_", "xapp-1-", "ntn_", "tskey-auth-", "glrt-", "ATATT3", "pcsk_")),
        *(prefix + some(32, HEX) for prefix in ("shpat_", "dapi", "SK", "key-", "dop_v1_")),
        "pat" + some(14) + "." + some(64, HEX),
        some(3) + "8Q~" + some(34),
        some(9, string.digits) + ":AA" + some(33),
        "$2b$12$" + some(53),
    ]
    begin, end = (f"-----{edge} RSA PRIVATE " + "KEY-----" for edge in ("BEGIN", "END"))
    return [
        *placed(PASSWORD_PLACES, lambda: f"{word(6).title()}!{word(6)}{some(2, string.digits)}"),
        *placed(PASSWORD_PLACES, lambda: f"{word(4).title()}{some(1, string.digits)}{word(4)}"),
        *placed(WORD_PLACES, lambda: word(10)),
        *placed(TOKEN_PLACES, lambda: "a1B" + some(29)),
        *(Sample(f"found {each} in the log", [each]) for each in keys),
        Sample(f"DB_PASSWORD={(a := word(8))}({(b := word(8))})7\n", [a, b]),
        Sample(f"redis://:{(a := word(8))}@{(b := word(8))}9@cache:6379", [a, b]),
        Sample(f"amqp://app:{(a := word(8))}/{(b := word(8))}9@mq:5672/", [a, b]),
        Sample(f"DB_PASS='{(a := word(8))}\"{(b := word(8))}9'", [a, b]),
        Sample(f"Login: ann, password: {(a := word(6))}-{word(6)}-{word(6)}-{(b := word(6))} for now", [a, b]),
        key(begin + "\n", "\n[truncated]"),
        key(begin + "\n", ""),
        key("...\n", "\n" + end),
        key(begin + "\n     2\u2192", "", "\n     3\u2192"),
        key(f"id_rsa:1:{begin}\nid_rsa:2:", f"\nid_rsa:9:{end}", "\nid_rsa:3:"),
        key(begin.replace("RSA", "PGP").replace("KEY", "KEY BLOCK") + "\nVersion: 2\n\n", ""),
    ]
